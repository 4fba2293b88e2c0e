"""A second schedd under the first one's master."""


def settings(spool):
    """Its local name is TWO. Its shadows have none, so they get SPOOL from the environment."""
    return f"""\
TWO = $(SCHEDD)
DAEMON_LIST = $(DAEMON_LIST), TWO
TWO.SCHEDD_NAME = two
TWO.SCHEDD_LOG = $(LOG)/SchedLog.two
TWO.SPOOL = {spool}
TWO.SCHEDD_ADDRESS_FILE = {spool}/.schedd_address
TWO_ENVIRONMENT = "_CONDOR_SPOOL={spool}"
"""
