<?xml version="1.0"?>
<!DOCTYPE tsung SYSTEM "/usr/share/tsung/tsung-1.0.dtd">
<!-- 200 users arrive at 25 a second. Each logs in, fetches its roster, stays for 8 seconds and leaves. -->
<tsung loglevel="warning">
  <clients><client host="localhost" use_controller_vm="true" maxusers="500"/></clients>
  <servers><server host="127.0.0.1" port="15222" type="tcp"/></servers>
  <load>
    <arrivalphase phase="1" duration="12" unit="second">
      <users arrivalrate="25" unit="second" maxnumber="200"/>
    </arrivalphase>
  </load>
  <options>
    <option type="ts_jabber" name="domain" value="chat.test"/>
    <option type="ts_jabber" name="userid_max" value="200"/>
    <option type="ts_jabber" name="username" value="user"/>
    <option type="ts_jabber" name="passwd" value="pass"/>
  </options>
  <sessions>
    <session name="visit" probability="100" type="ts_jabber">
      <request><jabber type="connect" ack="local"/></request>
      <request><jabber type="auth_sasl" ack="local"/></request>
      <request><jabber type="connect" ack="local"/></request>
      <request><jabber type="auth_sasl_bind" ack="local"/></request>
      <request><jabber type="auth_sasl_session" ack="local"/></request>
      <request><jabber type="presence:initial" ack="no_ack"/></request>
      <request><jabber type="iq:roster:get" ack="local"/></request>
      <thinktime value="8" random="false"/>
      <request><jabber type="close" ack="no_ack"/></request>
    </session>
  </sessions>
</tsung>
