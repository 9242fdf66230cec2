from hookrace.cli.main import main

main()
