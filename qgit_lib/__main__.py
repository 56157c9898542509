from qgit_lib.cli import main

main()
