"""The outcomes of long_waits.py. By its name this file is last, so they have had their time."""


def test_a_watch_outlives_five_quiet_pings(long_waits):
    long_waits["quiet_watch"].result()


def test_a_host_rides_out_half_a_minute_with_no_server(long_waits):
    long_waits["long_outage"].result()


def test_nothing_waits_for_ever_on_a_server_that_hangs(long_waits):
    long_waits["hanging_server"].result()
