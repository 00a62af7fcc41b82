from metal_tui.cli import main

main()
