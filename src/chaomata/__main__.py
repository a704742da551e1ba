from chaomata.cli import main

main()
