from proxygap.cli.app import main

main()
