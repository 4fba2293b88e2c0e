"""The code that runs in janitor's child process, which is the only user of HTCondor's bindings.

A call into the bindings can hang or crash, so the main process never makes one. It starts this
package through `janitor.condor.child`, and asks it the questions in `questions.py`.
"""
