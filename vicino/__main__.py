from vicino.cli.main import main

main()
