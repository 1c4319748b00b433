from maf_ci.cli.main import main

main()
