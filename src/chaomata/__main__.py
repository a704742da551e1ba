from chaomata.cli import run

run()
