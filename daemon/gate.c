/* TLS, and the access rules. */
#include "gate.h"

#include <errno.h>
#include <metric/credentials.h>
#include <pwd.h>
#include <stdlib.h>

enum { MOST_RULES = 1024, MOST_PATTERNS = 256 };

/* It is for a client that meets every condition that it has. */
struct access_rule {
    const char *token_file, *certificate, *user;
    struct metric_node_list from, subtrees[METRIC_RIGHTS];

    char *token;
    uint32_t uid;
    struct networks networks;
};

struct tls_keys {
    struct tls_setup setup;
    bool optional;
};

static const struct metric_setting tls_keys[] = {
    {"cert_file", METRIC_SET_PATH, offsetof(struct tls_keys, setup.certificate), .required = true},
    {"key_file", METRIC_SET_PATH, offsetof(struct tls_keys, setup.key)},
    {"client_ca_file", METRIC_SET_PATH, offsetof(struct tls_keys, setup.authorities)},
    {"optional", METRIC_SET_BOOL, offsetof(struct tls_keys, optional)},
    {0},
};

static const struct metric_setting rule_keys[] = {
    {"token_file", METRIC_SET_PATH, offsetof(struct access_rule, token_file)},
    {"certificate", METRIC_SET_TEXT, offsetof(struct access_rule, certificate)},
    {"user", METRIC_SET_TEXT, offsetof(struct access_rule, user)},
    {"from", METRIC_SET_TEXTS, offsetof(struct access_rule, from)},
    {"read", METRIC_SET_TEXTS, offsetof(struct access_rule, subtrees[METRIC_MAY_READ])},
    {"read_all", METRIC_SET_TEXTS, offsetof(struct access_rule, subtrees[METRIC_MAY_READ_ALL])},
    {"store", METRIC_SET_TEXTS, offsetof(struct access_rule, subtrees[METRIC_MAY_STORE])},
    {0},
};

static int read_tls(struct gate *gate, const struct metric_node *node, bool with_secrets, struct metric_error *err)
{
    struct tls_keys keys = {.setup.is_server = true};

    if (metric_node_bind(node, tls_keys, &keys, err) < 0)
        return err->code;
    gate->checks_certificates = keys.setup.authorities != NULL;
    gate->tls_is_optional = keys.optional;
    if (with_secrets &&
        (metricd_tls_load(&gate->tls, err) < 0 || gate->tls->open(&gate->tls_context, &keys.setup, err) < 0))
        return metric_node_fail(node, err, "tls: %s", err->text);
    return 0;
}

static int check_subtrees(const struct access_rule *rule, const struct metric_node *node, struct metric_error *err)
{
    size_t count = 0;

    for (size_t right = 0; right < METRIC_RIGHTS; right++)
        for (size_t i = 0; i < rule->subtrees[right].count; i++, count++) {
            const struct metric_node *item = &rule->subtrees[right].items[i];

            if (!metric_name_valid(item->text) && !metric_name_is_glob(item->text))
                return metric_node_fail(item, err, "\"%s\" is not a subtree or a glob; \"*\" is everything",
                                        item->text);
        }
    if (count > MOST_PATTERNS)
        return metric_node_fail(node, err, "more than the limit of %d subtrees in a rule", MOST_PATTERNS);
    return count ? 0 : metric_node_fail(node, err, "this rule grants nothing: give it read, read_all or store");
}

/* A condition that was left empty by mistake must not make a rule for everyone. */
static int check_conditions(const struct gate *gate, const struct access_rule *rule, const struct metric_node *node,
                            struct metric_error *err)
{
    for (size_t i = 0; i < node->count; i++)
        if (node->items[i].text ? !*node->items[i].text : node->items[i].count == 0)
            return metric_node_fail(&node->items[i], err, "\"%s\" is empty", node->items[i].key);
    if (rule->user && (rule->token_file || rule->certificate || rule->from.count))
        return metric_node_fail(node, err, "\"user\" is for the unix socket, and goes with no other condition");
    if (rule->token_file && !gate->settings->tls)
        return metric_node_fail(node, err, "a token is only taken over TLS, so it needs the \"tls\" key");
    if (rule->certificate && !gate->checks_certificates)
        return metric_node_fail(node, err, "\"certificate\" needs \"client_ca_file\" under \"tls\"");
    return 0;
}

static int add_rule(struct gate *gate, const struct metric_node *node, bool with_secrets, struct metric_error *err)
{
    if (gate->rules.count == MOST_RULES)
        return metric_node_fail(node, err, "more than the limit of %d access rules", MOST_RULES);
    METRIC_PUSH(gate->rules, (struct access_rule){0});

    struct access_rule *rule = &gate->rules.items[gate->rules.count - 1];
    if (metric_node_bind(node, rule_keys, rule, err) < 0 || check_conditions(gate, rule, node, err) < 0 ||
        check_subtrees(rule, node, err) < 0)
        return err->code;
    for (size_t i = 0; i < rule->from.count; i++)
        if (networks_add(&rule->networks, "from", &rule->from.items[i], err) < 0)
            return err->code;

    const struct passwd *entry = rule->user ? getpwnam(rule->user) : NULL;
    if (rule->user && !entry)
        return metric_node_fail(node, err, "there is no user \"%s\"", rule->user);
    rule->uid = entry ? entry->pw_uid : METRIC_NO_OWNER;
    if (with_secrets && rule->token_file && metric_token_read_strong(&rule->token, rule->token_file, err) < 0)
        return metric_node_fail(node, err, "%s", err->text);
    return 0;
}

int gate_read(struct gate *gate, const struct metric_settings *settings, bool with_secrets, struct metric_error *err)
{
    *gate = (struct gate){metricd_settings_ref(settings)};

    int rc = settings->tls ? read_tls(gate, settings->tls, with_secrets, err) : 0;
    for (size_t i = 0; i < settings->access.count && rc == 0; i++)
        rc = add_rule(gate, settings->access.items[i], with_secrets, err);
    if (rc < 0)
        gate_free(gate);
    return rc;
}

void gate_free(struct gate *gate)
{
    for (size_t i = 0; i < gate->rules.count; i++) {
        free(gate->rules.items[i].token);
        free(gate->rules.items[i].networks.list.items);
    }
    free(gate->rules.items);
    if (gate->tls_context)
        gate->tls->close(gate->tls_context);
    metricd_settings_unref(gate->settings);
    *gate = (struct gate){0};
}

struct client {
    const struct metric_endpoint *from;
    const struct metric_proof *proof;
    bool tls_only, on_socket, certified;
};

static bool has_token(const struct access_rule *rule, const struct metric_proof *proof)
{
    return rule->token && proof->token && metric_token_matches(rule->token, metric_span_of(proof->token));
}

static bool has_certificate(const struct gate *gate, const struct client *client, const char *name)
{
    if (!client->certified)
        return false;
    return strcmp(name, "*") == 0 || gate->tls->client_has_name(client->proof->link, name);
}

static bool is_for(const struct gate *gate, const struct access_rule *rule, const struct client *client)
{
    if (rule->user || client->on_socket)
        return rule->user && client->on_socket && rule->uid == client->proof->peer->uid;
    if (rule->certificate && !has_certificate(gate, client, rule->certificate))
        return false;
    return (!rule->token_file || has_token(rule, client->proof)) &&
           (!rule->from.count || networks_contain(&rule->networks, client->from));
}

static int check_channel(const struct gate *gate, const struct client *client, struct metric_error *err)
{
    const struct metric_proof *proof = client->proof;
    bool needs_tls = gate->tls_context && !gate->tls_is_optional && !endpoint_is_local(client->from);

    if (proof->link && !gate->tls_context)
        return metric_fail(err, METRIC_EDENIED, "the daemon no longer has TLS");
    if (!proof->link && (needs_tls || client->tls_only))
        return metric_fail(err, METRIC_EDENIED, "the daemon needs TLS: connect to it as tls://HOST");
    if (!proof->link && proof->token)
        return metric_fail(err, METRIC_EDENIED, "a token is only taken over TLS");
    return 0;
}

/* A wrong token is refused even where none is needed, or its owner would wonder why so little can be seen. */
static int check_token(const struct gate *gate, const struct metric_proof *proof, struct metric_error *err)
{
    bool known = !proof->token;

    for (size_t i = 0; i < gate->rules.count; i++)
        if (has_token(&gate->rules.items[i], proof))
            known = true;
    return known ? 0 : metric_fail(err, METRIC_EDENIED, "wrong token: the daemon's access rules do not have it");
}

/* Rules about the unix socket only add to what its clients have, and so leave TCP as it was. */
static bool confines(const struct gate *gate)
{
    for (size_t i = 0; i < gate->rules.count; i++)
        if (!gate->rules.items[i].user)
            return true;
    return gate->settings->has_access && gate->rules.count == 0;
}

static void grant(const struct access_rule *rule, struct metric_rights *rights)
{
    for (size_t right = 0; right < METRIC_RIGHTS; right++)
        for (size_t i = 0; i < rule->subtrees[right].count; i++)
            metricd_rights_grant(rights, (enum metric_right)right, rule->subtrees[right].items[i].text);
}

int gate_authorize(const struct gate *gate, const struct metric_endpoint *from, bool tls_only,
                   const struct metric_proof *proof, struct metric_rights *rights, struct metric_error *err)
{
    struct client client = {from, proof, tls_only, from->address.ss_family == AF_UNIX};
    int certified = 0;

    if (check_channel(gate, &client, err) < 0 || check_token(gate, proof, err) < 0)
        return err->code;
    if (proof->link && gate->checks_certificates)
        certified = gate->tls->check_client(gate->tls_context, proof->link, err);
    if (certified < 0)
        return certified;
    client.certified = certified;

    rights->confined = !client.on_socket && confines(gate);
    for (size_t i = 0; i < gate->rules.count; i++)
        if (is_for(gate, &gate->rules.items[i], &client))
            grant(&gate->rules.items[i], rights);
    if (!rights->confined || rights->patterns[METRIC_MAY_READ].count)
        return 0;
    return metric_fail(err, METRIC_EDENIED, "none of the daemon's access rules is for this client%s",
                       proof->token || certified ? ", with what it has shown and where it is"
                                                 : "; it may need tls://, with --token-file or --cert-file");
}
