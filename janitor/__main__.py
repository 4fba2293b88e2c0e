from janitor.cli.main import main

main()
