from vicino.cli import main

main()
