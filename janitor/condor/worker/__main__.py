from janitor.condor.worker import main

main()
