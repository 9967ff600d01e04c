metricd_subfolders()
