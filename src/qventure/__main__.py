from qventure.cli.main import main

main()
