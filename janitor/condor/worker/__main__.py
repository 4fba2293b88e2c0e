from janitor.condor.worker.answering import main

main()
