from dq_assets.cli.app import main

main()
