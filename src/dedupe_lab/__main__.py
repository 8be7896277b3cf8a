from dedupe_lab.cli import main

main()
