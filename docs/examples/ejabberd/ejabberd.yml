# Unlike the stock configuration, this listens on loopback alone and talks to no other server.
hosts: [chat.test, idle.test]
loglevel: warning
acme: {auto: false}
s2s_access: none
auth_method: [mnesia]
listen:
  - {port: 15222, ip: 127.0.0.1, module: ejabberd_c2s, backlog: 256}
modules:
  mod_roster: {}
