listen: [unix:metricd.sock]
agents:
  runtime-vm:
    erlang:
      - name: chat
        node: chat@localhost
        cookie_file: .erlang.cookie
        epmd_port: 14369
        tiers:
          entry: "ejabberd_c2s:handle_authenticated_packet/2"
          route: "ejabberd_router:route/1"
          roster: "mod_roster:get_roster/2"
  db-txn:
    mnesia:
      - {name: chat, node: chat@localhost, cookie_file: .erlang.cookie, epmd_port: 14369}
