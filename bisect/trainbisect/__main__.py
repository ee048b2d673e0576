from trainbisect.cli.main import main

main()
