"""A cell's step as data: its terms, how they are traced and stored, and their derivatives."""
