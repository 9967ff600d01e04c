/* The vocabulary of secrets. A name is split into parts, so that `--db-password`, `DB_PASSWORD` and `dbPassword` are
 * all "db" and "password", and is judged by those. */
#include "secret_words.h"

#include <metric/memory.h>
#include <strings.h>

enum { LONGEST_PART = 40, SHORTEST_TOKEN = 20 };

/* A part that ends with one of these makes its name a secret's, wherever in the name it stands. */
static const char *const password_endings[] = {"password", "passwords", "passwd", "passphrase", "authorization", NULL};
/* The same, though these alone are only likely to be. */
static const char *const token_endings[] = {"secret", "secrets", "token", "credential", "credentials", NULL};
/* These count only at the end of a name: --key-buffer-size is no secret. */
static const char *const last_endings[] = {"pass", "pwd", "pw", "cookie", NULL};
static const char last_parts[] = " key keys auth masterauth oauth pw pin psk otp pat sig signature salt creds jwt "
                                 "bearer passin passout passcode community ";
static const char ordinary_words[] = " bypass compass surpass multipass lowpass highpass askpass ";

/* These say which of several secrets is meant, as in DB_PASS_PROD, and are passed over. "b" and "base" are of base64.
 */
static const char qualifiers[] = " prod production live test dev development stage staging qa sandbox old new current "
                                 "previous secondary backup ro rw v b base hex raw plain value ";

/* What stands before "key" may settle the matter. */
static const char secret_key_kinds[] = " api access secret private priv auth master encryption signing license "
                                       "account app client shared session hmac ";
static const char harmless_key_kinds[] = " public pub sort primary foreign partition routing cache shard group hot ";

/* A name that ends with one of these tells about a secret, and does not hold it. */
static const char descriptions[] = " file files filename path dir directory folder fd stdin env var command cmd helper "
                                   "name names url uri endpoint host port server socket sock type mode method format "
                                   "algorithm encryption policy provider plugin backend store source prompt header "
                                   "ttl timeout lifetime expiry expiration age interval period length size count "
                                   "limit rate max min enabled disabled required auth config cache issuer audience ";
static const char switch_beginnings[] = " no ask prompt skip use with without enable disable allow show ";

// clang-format off
static const struct secretive_program programs[] = {
    {" mysql* mariadb* mycli xtrabackup 7z 7za 7zr rar unrar ", " -p ", .attached_only = true},
    {" sshpass ",                                  " -p ", .runs_another = true},
    {" mongo mongosh mongodump mongorestore mongoexport mongoimport mongostat mongotop "
      "cqlsh mydumper myloader rabbitmqadmin login ", " -p "}, /* the last as in `docker login` */
    {" redis-cli redis-benchmark valkey-cli ",     " -a "},
    {" ldap* ",                                    " -w "},
    {" ipmitool sqlcmd bcp tsql mosquitto_* zip unzip ", " -P "},
    {" snmpget snmpwalk snmpbulk* snmpset snmptrap ", " -c -A -X "},
    {" openssl ",                                  " -k -K "},
    {" ssh-keygen ",                               " -N -P "},
    {" curl etcdctl ",                             " -u -su -U --user --proxy-user ", .after = ':'},
    {" lftp ",                                     " -u ", .after = ','},
    {" smbclient rpcclient ",                      " -U --user ", .after = '%'},
    {" sqlplus sqlldr rman expdp impdp ",          "", .slash_passwords = true},
};
// clang-format on

static const char *const token_beginnings[] = {"ghp_",    "gho_",  "ghs_",     "ghu_",     "ghr_",     "github_pat_",
                                               "glpat-",  "xoxb-", "xoxp-",    "sk_live_", "rk_live_", "sk-proj-",
                                               "sk-ant-", "hvs.",  "eyJhbGci", "eyJ0eXAi", "eyJraWQi", NULL};
static const char *const system_folders[] = {"/etc/", "/run/", "/var/", "/home/", "/root/", "/usr/",
                                             "/opt/", "/srv/", "/tmp/", "/dev/",  NULL};
static const char *const near_folders[] = {"./", "../", "~/", NULL};
static const char *const file_endings[] = {".pem", ".key", ".crt", ".json", ".p12", ".jks", ".yaml", ".conf", NULL};

bool is_listed(const char *list, struct metric_span word)
{
    if (word.length == 0)
        return false;
    for (const char *at = strchr(list, word.start[0]); at; at = strchr(at + 1, word.start[0]))
        if (at > list && at[-1] == ' ' && strncmp(at, word.start, word.length) == 0 && strcspn(at, " ") == word.length)
            return true;
    return false;
}

static bool begins_with_any(struct metric_span word, const char *const *beginnings)
{
    for (; word.length && *beginnings; beginnings++)
        if (**beginnings == word.start[0] && metric_span_skip(&word, *beginnings))
            return true;
    return false;
}

static bool ends_with(struct metric_span word, const char *ending)
{
    size_t length = strlen(ending);

    return word.length >= length && memcmp(word.start + word.length - length, ending, length) == 0;
}

static bool ends_with_any(struct metric_span word, const char *const *endings)
{
    for (; *endings; endings++)
        if (ends_with(word, *endings))
            return true;
    return false;
}

static bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

/* A run of letters, in lower case. */
struct name_part {
    char letters[LONGEST_PART];
    size_t length;
};

static struct metric_span text_of(const struct name_part *part)
{
    return (struct metric_span){part->letters, part->length};
}

/* A part ends at anything but a letter, and before a capital that follows a small letter. False if none is left. */
static bool take_part(struct metric_span *name, struct name_part *part)
{
    const char *at = name->start;
    const char *end = at + name->length;

    while (at < end && !is_upper(*at) && !is_lower(*at))
        at++;
    if (at == end)
        return false;

    const char *first = at++;
    while (at < end && (is_lower(*at) || (is_upper(*at) && is_upper(at[-1]))))
        at++;
    if (at - first > LONGEST_PART)
        first = at - LONGEST_PART; /* its ending is what counts */
    for (part->length = 0; first < at; first++)
        part->letters[part->length++] = (char)(*first | 0x20);
    *name = (struct metric_span){at, (size_t)(end - at)};
    return true;
}

/* `before` is the part before the last, and is empty if there is none. */
static enum secrecy secrecy_of_last_part(struct metric_span before, struct metric_span last)
{
    if (ends_with(last, "key")) {
        struct metric_span kind = before;

        if (last.length > strlen("key")) /* as in "apikey" */
            kind = (struct metric_span){last.start, last.length - strlen("key")};
        if (is_listed(secret_key_kinds, kind) || ends_with(last, "accesskey"))
            return SECRECY_CERTAIN;
        if (is_listed(harmless_key_kinds, kind))
            return SECRECY_NONE;
    }
    if (metric_span_is(last, "tokens") && (!before.length || is_listed(secret_key_kinds, before)))
        return SECRECY_LIKELY; /* but max_tokens is a count */
    if (is_listed(last_parts, last) || (ends_with_any(last, last_endings) && !is_listed(ordinary_words, last)))
        return SECRECY_LIKELY;
    return SECRECY_NONE;
}

enum secrecy secrecy_of_name(struct metric_span name)
{
    struct name_part before = {0};
    struct name_part last = {0};
    struct name_part next;
    bool has_password = false;
    bool has_token = false;

    if (name.length > 2 && is_lower(name.start[2]))
        metric_span_skip(&name, "-D"); /* Java's properties */
    while (take_part(&name, &next)) {
        if (last.length && is_listed(qualifiers, text_of(&next)))
            continue;
        if (secrecy_of_last_part(text_of(&before), text_of(&last)) == SECRECY_CERTAIN &&
            !is_listed(" id ids ", text_of(&next)))
            has_password = true; /* as in API_KEY_EU */
        before = last;
        last = next;
        if (ends_with_any(text_of(&last), password_endings))
            has_password = true;
        if (ends_with_any(text_of(&last), token_endings))
            has_token = true;
    }
    if ((has_password || has_token) && !is_listed(descriptions, text_of(&last)))
        return has_password || before.length ? SECRECY_CERTAIN : SECRECY_LIKELY;
    return secrecy_of_last_part(text_of(&before), text_of(&last));
}

bool is_switch_name(struct metric_span name)
{
    struct name_part first;

    return take_part(&name, &first) && is_listed(switch_beginnings, text_of(&first));
}

bool is_harmless_value(struct metric_span name, enum secrecy secrecy, struct metric_span value)
{
    uint64_t number;

    if (is_listed(" true false yes no on off none null True False YES NO ON OFF ", value))
        return true;
    if (is_listed(" PWD OLDPWD ", name)) /* the shell's folders, or else the password of ODBC */
        return value.length && value.start[0] == '/';
    if (begins_with_any(value, system_folders))
        return true;
    if (secrecy == SECRECY_CERTAIN) /* a password could pass the looser tests by chance */
        return false;
    if (value.length <= 2 && metric_span_u64(value, &number)) /* as in `sort --key=2` */
        return true;
    return begins_with_any(value, near_folders) || ends_with_any(value, file_endings);
}

bool is_known_token(struct metric_span word)
{
    return word.length >= SHORTEST_TOKEN && begins_with_any(word, token_beginnings);
}

bool is_authorization_scheme(struct metric_span word)
{
    static const char *const schemes[] = {"Bearer", "Basic", "Token", "Digest", "Negotiate", "ApiKey", "OAuth", "Bot"};

    for (size_t i = 0; i < METRIC_COUNT(schemes); i++)
        if (word.length == strlen(schemes[i]) && strncasecmp(word.start, schemes[i], word.length) == 0)
            return true;
    return false;
}

static bool is_named(const struct secretive_program *program, struct metric_span word)
{
    for (const char *at = strchr(program->names, word.start[0]); at; at = strchr(at + 1, word.start[0])) {
        if (at[-1] != ' ')
            continue;
        size_t length = strcspn(at, " *");
        bool fits = at[length] == '*' ? word.length >= length : word.length == length;
        if (fits && memcmp(at, word.start, length) == 0)
            return true;
    }
    return false;
}

const struct secretive_program *find_secretive_program(struct metric_span word)
{
    _Static_assert(METRIC_COUNT(programs) <= SECRETIVE_PROGRAMS, "a search must have room for them all");
    if (word.length < 2 || !(is_lower(word.start[0]) || word.start[0] == '7'))
        return NULL;
    for (size_t i = 0; i < METRIC_COUNT(programs); i++)
        if (is_named(&programs[i], word))
            return &programs[i];
    return NULL;
}
