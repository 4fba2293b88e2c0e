"""The command line, with one module or folder for each command.

A command's own module has its flags, and says in a few lines what the command does. main.py imports
all of these. So that --help and completion are quick, they import the rest only when they run.
"""
