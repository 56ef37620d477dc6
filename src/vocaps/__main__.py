from vocaps.cli import main

main()
