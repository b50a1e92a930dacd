from varscape.cli import main

main()
