from crosscam.cli import main

main()
