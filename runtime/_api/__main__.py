from onbelay.runtime.cli.app import main

main()
