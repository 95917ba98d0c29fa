from sqdl.cli import main

main()
