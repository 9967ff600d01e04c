/* The mysql client's TLS modes, made from what Connector/C has.
 *
 * Connector/C has two switches. "Enforce" uses TLS if the server offers it, and otherwise logs in without. "Verify"
 * insists on TLS, and checks both the authority and the host's name. Neither suits the modes in between. So we begin
 * the login with an authentication plugin of our own, which the library calls once it has the server's greeting and
 * before it has sent anything. Our plugin ends the login if TLS is demanded and not on offer. Otherwise it sends the
 * user's name alone. No account has our plugin, so the server answers by naming the right one, with which the library
 * goes on. */
#include "mariadb_tls.h"

#include <errmsg.h>
#include <errno.h>
#include <fcntl.h>
#include <mysql/plugin_auth.h>
#include <pthread.h>
#include <strings.h>
#include <unistd.h>

/* From this version on, the library pays no heed to an authority unless it also checks the name. */
enum { CONNECTOR_THAT_VERIFIES_ALL_OR_NOTHING = 30400 };

static char settings_key[] = "metricd tls"; /* under which a connection keeps them for our plugin */

static const char *const mode_names[] = {
    [TLS_DISABLED] = "DISABLED",
    [TLS_PREFERRED] = "PREFERRED",
    [TLS_REQUIRED] = "REQUIRED",
    [TLS_VERIFY_CA] = "VERIFY_CA",
    [TLS_VERIFY_IDENTITY] = "VERIFY_IDENTITY",
};

static enum tls_mode default_mode(const struct mariadb_tls *tls)
{
    if (tls->ca_file)
        return TLS_VERIFY_IDENTITY;
    return tls->ssl_ca || tls->ssl_capath ? TLS_VERIFY_CA : TLS_PREFERRED;
}

static int parse_mode(const struct metric_node *node, enum tls_mode *mode, struct metric_error *err)
{
    for (size_t i = 0; i < METRIC_COUNT(mode_names); i++)
        if (strcasecmp(node->text, mode_names[i]) == 0) {
            *mode = (enum tls_mode)i;
            return 0;
        }
    return metric_node_fail(node, err,
                            "ssl_mode is \"%s\", but must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or "
                            "VERIFY_IDENTITY",
                            node->text);
}

int mariadb_tls_configure(struct mariadb_tls *tls, const struct metric_node *config, struct metric_error *err)
{
    bool has_authority = tls->ssl_ca || tls->ssl_capath || tls->ca_file;

    tls->mode = default_mode(tls);
    if (tls->ssl_mode && parse_mode(metric_node_get(config, "ssl_mode"), &tls->mode, err) < 0)
        return err->code;
    if (tls->ssl_ca && tls->ca_file)
        return metric_node_fail(config, err, "\"ssl_ca\" and \"ca_file\" both name the authority: give only one");
    if (tls->mode >= TLS_VERIFY_CA && !has_authority)
        return metric_node_fail(config, err, "ssl_mode %s needs \"ssl_ca\" or \"ssl_capath\"", mode_names[tls->mode]);
    if (tls->mode < TLS_VERIFY_CA && has_authority)
        return metric_node_fail(config, err,
                                "ssl_mode %s would not check the server against the authority that is given: "
                                "use VERIFY_CA or VERIFY_IDENTITY",
                                mode_names[tls->mode]);
    if ((tls->ssl_cert && !tls->ssl_key) || (tls->ssl_key && !tls->ssl_cert))
        return metric_node_fail(config, err, "\"ssl_cert\" and \"ssl_key\" go together");
    if (tls->ssl_cert && tls->mode == TLS_DISABLED)
        return metric_node_fail(config, err, "\"ssl_cert\" is of no use with ssl_mode DISABLED");
    return 0;
}

bool mariadb_tls_is_offered(const MYSQL *connection)
{
    return connection->server_capabilities & CLIENT_SSL;
}

bool mariadb_tls_was_used(const MYSQL *connection)
{
    return connection->client_flag & CLIENT_SSL;
}

static int begin_login(MYSQL_PLUGIN_VIO *channel, MYSQL *connection)
{
    const struct mariadb_tls *tls = NULL;

    mysql_get_optionv(connection, MARIADB_OPT_USERDATA, settings_key, &tls);
    bool demanded = tls->mode >= TLS_REQUIRED;
    if (demanded && !mariadb_tls_is_offered(connection))
        return CR_SSL_CONNECTION_ERROR;
    if (channel->write_packet(channel, NULL, 0) != 0)
        return CR_ERROR;
    if (mariadb_tls_was_used(connection))
        return CR_OK;
    /* Some versions of the library never encrypt a unix socket, whatever the server offers. */
    if (demanded)
        return CR_SSL_CONNECTION_ERROR;
    /* caching_sha2_password goes by this switch, and not by the facts: it would send the password in the clear. */
    mysql_options(connection, MYSQL_OPT_SSL_ENFORCE, &(my_bool){false});
    return CR_OK;
}

/* As <mysql/client_plugin.h> declares it. That header cannot be included, since it needs one that is not installed. */
enum { AUTHENTICATION_PLUGIN = 2, AUTHENTICATION_INTERFACE = 0x0100 };

static struct {
    struct st_mysql_client_plugin header;
    int (*authenticate_user)(MYSQL_PLUGIN_VIO *channel, MYSQL *connection);
} login_plugin = {
    .header = {.type = AUTHENTICATION_PLUGIN,
               .interface_version = AUTHENTICATION_INTERFACE,
               .name = "metricd_begin_login"},
    .authenticate_user = begin_login,
};

/* The library keeps one list of plugins for the whole process. */
static bool register_plugin(MYSQL *connection)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool registered;

    pthread_mutex_lock(&lock);
    if (!registered)
        registered = mysql_client_register_plugin(connection, &login_plugin.header);
    bool outcome = registered;
    pthread_mutex_unlock(&lock);
    return outcome;
}

/* The library's own message would not say which file it could not read. */
static int set_file(MYSQL *connection, enum mysql_option option, const char *path, struct metric_error *err)
{
    if (!path)
        return 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return metric_fail_errno(err, "open %s as user %u", path, geteuid());
    close(fd);
    mysql_options(connection, option, path);
    return 0;
}

int mariadb_tls_prepare(const struct mariadb_tls *tls, MYSQL *connection, bool over_tcp, struct metric_error *err)
{
    bool encrypts = tls->mode >= TLS_REQUIRED || (tls->mode == TLS_PREFERRED && (over_tcp || tls->ssl_cert));
    bool all_or_nothing = mysql_get_client_version() >= CONNECTOR_THAT_VERIFIES_ALL_OR_NOTHING;
    bool verifies = tls->mode == TLS_VERIFY_IDENTITY || (tls->mode == TLS_VERIFY_CA && all_or_nothing);

    mysql_options(connection, MYSQL_OPT_SSL_ENFORCE, &(my_bool){encrypts});
    mysql_options(connection, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &(my_bool){verifies});
    if (set_file(connection, MYSQL_OPT_SSL_CA, tls->ca_file ? tls->ca_file : tls->ssl_ca, err) < 0 ||
        set_file(connection, MYSQL_OPT_SSL_CAPATH, tls->ssl_capath, err) < 0 ||
        set_file(connection, MYSQL_OPT_SSL_CERT, tls->ssl_cert, err) < 0 ||
        set_file(connection, MYSQL_OPT_SSL_KEY, tls->ssl_key, err) < 0)
        return err->code;
    if (!encrypts)
        return 0;
    if (!register_plugin(connection))
        return metric_fail(err, -EINVAL, "Connector/C refused our plugin for TLS: %s", mysql_error(connection));
    mysql_optionsv(connection, MARIADB_OPT_USERDATA, settings_key, tls);
    mysql_options(connection, MYSQL_DEFAULT_AUTH, login_plugin.header.name);
    return 0;
}
