from fgbench.cli import main

main()
