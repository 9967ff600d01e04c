"""metricd measured beside its peers, in one run. Every module here is searched for rows."""
