"""What a network does with its state: Lyapunov exponents, gradient flow, PCA, fixed points, long words."""
