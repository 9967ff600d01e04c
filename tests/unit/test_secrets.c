/* Masking secrets, and redacting samples. */
#include "check.h"

#include <metric-private/secrets.h>

struct example {
    const char *text;
    const char *masked; /* NULL if it must stay as it is */
};

static void check_examples(const struct example *examples, size_t count, enum metric_text_kind kind)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        struct metric_buffer out = {0};
        bool changed = metricd_mask(&out, example->text, kind);

        assert_string_equal(out.bytes, example->masked ? example->masked : example->text);
        assert_int_equal(changed, example->masked != NULL);
        metric_buffer_free(&out);
    }
}

TEST(secrets_in_commands_are_masked)
{
    static const struct example examples[] = {
        {"app --password=hunter2 --port=80", "app --password=*** --port=80"},
        {"app --password hunter2 serve", "app --password *** serve"},
        {"app --password -hunter2 -v", "app --password *** -v"},
        {"app --db-pass=a,b=c;d&e x", "app --db-pass=*** x"},
        {"app --api-key abc --apiKey=abc --APIKEY=abc", "app --api-key *** --apiKey=*** --APIKEY=***"},
        {"app --password=./x.key /password:x", "app --password=*** /password:***"},
        {"app --token=no,way --key 123", "app --token=*** --key ***"},
        {"java -Dfoo.secret=x -Dtoken=y -Djavax.net.ssl.keyStorePassword=z -jar a.jar",
         "java -Dfoo.secret=*** -Dtoken=*** -Djavax.net.ssl.keyStorePassword=*** -jar a.jar"},
        {"env PGPASSWORD=x MYSQL_PWD=y SECRET_KEY_BASE=z psql",
         "env PGPASSWORD=*** MYSQL_PWD=*** SECRET_KEY_BASE=*** psql"},
        {"AWS_SECRET_ACCESS_KEY=/abc+def GITHUB_TOKEN_2=x", "AWS_SECRET_ACCESS_KEY=*** GITHUB_TOKEN_2=***"},
        {"beam.smp -- -setcookie ABC -name shop@web1", "beam.smp -- -setcookie *** -name shop@web1"},
        {"/usr/bin/mysql -h ldap1 -u root -phunter2 shop", "/usr/bin/mysql -h ldap1 -u root -p*** shop"},
        {"sudo mysqldump -p'a b' shop", "sudo mysqldump -p'***' shop"},
        {"sshpass -p hunter2 ssh -p 22 web1", "sshpass -p *** ssh -p 22 web1"},
        {"redis-cli -a hunter2 ping", "redis-cli -a *** ping"},
        {"redis-server --requirepass x --masterauth y", "redis-server --requirepass *** --masterauth ***"},
        {"docker login -u me -p hunter2 example.org", "docker login -u me -p *** example.org"},
        {"curl -u me:hunter2 -s x", "curl -u me:*** -s x"},
        {"curl --user=me:hunter2 -u \"me:a b\" x", "curl --user=me:*** -u \"me:***\" x"},
        {"smbclient -U me%hunter2 //files/a", "smbclient -U me%*** //files/a"},
        {"sqlplus scott/tiger@db", "sqlplus scott/***@db"},
        {"openssl enc -passin pass:hunter2 -in a", "openssl enc -passin *** -in a"},
        {"psql host=db password=x user=me", "psql host=db password=*** user=me"},
        {"psql \"host=db password = 'a\\' b' user=me\" -c x", "psql \"host=db password = '***' user=me\" -c x"},
        {"psql \"host=db password=x\" -c \"select 1\"", "psql \"host=db password=***\" -c \"select 1\""},
        {"app Server=db;Pwd=a b;Uid=me", "app Server=db;Pwd=***;Uid=me"},
        {"app DSN=a;PWD={x;y=z};UID=me", "app DSN=a;PWD=***;UID=me"},
        {"mount -o user=me,password=a,b,uid=5 x", "mount -o user=me,password=***,uid=5 x"},
        {"curl -H Authorization: Bearer abc x", "curl -H Authorization: Bearer *** x"},
        {"curl -H 'authorization: basic YTpi' x", "curl -H 'authorization: basic ***' x"},
        {"curl -H \"X-Api-Key:abc\" -H 'Cookie: a=b; c=d' x", "curl -H \"X-Api-Key:***\" -H 'Cookie: ***' x"},
        {"app {\"user\":\"me\",\"password\": \"a \\\" b\",\"n\":1}",
         "app {\"user\":\"me\",\"password\": \"***\",\"n\":1}"},
        {"app \"{\\\"token\\\":\\\"a b\\\",\\\"n\\\":1}\"", "app \"{\\\"token\\\":***,\\\"n\\\":1}\""},
        {"app --password='it'\\''s me' x", "app --password='***' x"},
        {"app --password=a\\ b x", "app --password=*** x"},
        {"app '--password=a b' x", "app '--password=***' x"},
        {"app --password=\"never closed", "app --password=***"},
        {"psql -c ALTER ROLE me PASSWORD 'a b'", "psql -c ALTER ROLE me PASSWORD '***'"},
        {"mysql -e CREATE USER me IDENTIFIED BY 'a b';", "mysql -e CREATE USER me IDENTIFIED BY '***';"},
        {"API_KEY_PROD=x STRIPE_KEY_LIVE=x DB_PASS_PROD=x", "API_KEY_PROD=*** STRIPE_KEY_LIVE=*** DB_PASS_PROD=***"},
        {"PRIVATE_KEY_BASE64=x ENCRYPTION_KEY_V2=x", "PRIVATE_KEY_BASE64=*** ENCRYPTION_KEY_V2=***"},
        {"app --api-key-eu=x --api-key-file=k --key-buffer=8", "app --api-key-eu=*** --api-key-file=k --key-buffer=8"},
        {"app --rootpw=x --tokens=a,x --max-tokens=4096", "app --rootpw=*** --tokens=*** --max-tokens=4096"},
        {"app postgres://u:2024/x@h/db redis://u:99?x@h", "app postgres://u:***@h/db redis://u:***@h"},
        {"app https://h:8443/users/@me pg://h:5432/d?u=a@b"},
        {"aws configure set aws_secret_access_key abc", "aws configure set aws_secret_access_key ***"},
        {"app postgres://me:hunter2@db:5432/shop", "app postgres://me:***@db:5432/shop"},
        {"app redis://:p@s/s#1@db amqp://a@b.org:x@mq", "app redis://:***@db amqp://a@b.org:***@mq"},
        {"app ftp://me:12345@db ftp://me:a b@db", "app ftp://me:***@db ftp://me:***@db"},
        {"git clone https://0123456789abcdef01234567@example.org/a", "git clone https://***@example.org/a"},
        {"app http://h/?a=1&token=x&b=2 jdbc:mysql://h/d?password=x",
         "app http://h/?a=1&token=***&b=2 jdbc:mysql://h/d?password=***"},
        {"app --dsn=me:a/b@tcp(db:3306)/shop me:x@db", "app --dsn=me:***@tcp(db:3306)/shop me:***@db"},
        {"app jdbc:oracle:thin:scott/tiger@db", "app jdbc:oracle:thin:scott/***@db"},
        {"app ghp_0123456789abcdefghij x", "app *** x"},
    };

    check_examples(examples, METRIC_COUNT(examples), METRIC_TEXT_COMMAND);
}

TEST(harmless_arguments_stay_readable)
{
    static const struct example examples[] = {
        {""},
        {"sshd: alice@pts/0"},
        {"postgres: shop shop 10.0.0.1(5432) idle"},
        {"ssh -p 22 -o PasswordAuthentication=no me@web1"},
        {"mysql -p shop -P3306 --password --verbose"},
        {"gcc -pthread -pipe -o passwd passwd.c"},
        {"mkdir -p /a/b"},
        {"passwd alice"},
        {"psql --no-password shop"},
        {"docker login --password-stdin example.org"},
        {"app --password-file=/a/b --token-ttl 5 --secret-name db --max-tokens=5 --auth-mode x"},
        {"mysqld --key-buffer-size=16M --ssl-key=/etc/mysql/k --default-auth=true"},
        {"app --key server.key --sort-key=name --keyboard=us --monkey=x --bypass=x --author=me"},
        {"sort --key=2 a"},
        {"PWD=/a OLDPWD=/b SSH_AUTH_SOCK=/c"},
        {"docker run --user 1000:1000 -p 80:80 auth:1.2 img:1@sha256:abc"},
        {"curl http://me@example.org:8080/a@b?x=1 http://[::1]:80/@c"},
        {"kubectl get secret db -o yaml"},
        {"rsync me@web1:/a /b"},
    };

    check_examples(examples, METRIC_COUNT(examples), METRIC_TEXT_COMMAND);
}

TEST(in_names_and_messages_only_plain_secrets_are_masked)
{
    static const struct example examples[] = {
        {"https://me:hunter2@dav.example.org/a", "https://me:***@dav.example.org/a"},
        {"//me:hunter2@files/share", "//me:***@files/share"},
        {":s3,secret_access_key=abc,region=x:bucket", ":s3,secret_access_key=***,region=x:bucket"},
        {"target:http://a/?key=x job:b password:c", "target:http://a/?key=*** job:b password:***"},
        {"/system.slice/job --token=abc", "/system.slice/job --token=***"},
        {"key:user1 token:USD secret:db node:shop@web1 key=red cache_key=a"},
        {"password authentication failed for user \"me\""},
        {"cannot read /etc/a.token: no such file; wrong password: try again"},
        {"0::/user.slice/user@1000.service"},
    };

    check_examples(examples, METRIC_COUNT(examples), METRIC_TEXT_PROSE);
}

TEST(without_quotes_a_secret_lasts_until_what_is_plainly_something_else)
{
    static const struct example examples[] = {
        {"app --password=correct horse battery --port 80", "app --password=*** --port 80"},
        {"app --password a b /etc/app.conf", "app --password *** /etc/app.conf"},
        {"TOKEN=a b HOME=/root", "TOKEN=*** HOME=/root"},
    };

    check_examples(examples, METRIC_COUNT(examples), METRIC_TEXT_UNQUOTED_COMMAND);
}

/* In these, | stands for the NUL between arguments. */
static struct metric_span separate(const char *text, struct metric_buffer *room)
{
    metric_buffer_clear(room);
    metric_buffer_add_text(room, text);
    for (size_t i = 0; i < room->length; i++)
        if (room->bytes[i] == '|')
            room->bytes[i] = '\0';
    return (struct metric_span){room->bytes, room->length};
}

TEST(joining_quotes_only_secrets_that_need_it)
{
    static const char *const examples[][2] = {
        {"sh|-c|echo it's; read x", "sh -c echo it's; read x"},
        {"app|--password=hunter2|two words", "app --password=hunter2 two words"},
        {"app|--password=a b|x", "app \"--password=a b\" x"},
        {"app|--password|a \"b\\|x", "app --password \"a \\\"b\\\\\" x"},
        {"sh|-c|PGPASSWORD=x psql shop", "sh -c PGPASSWORD=x psql shop"},
        {"psql|password=x host=db", "psql password=x host=db"},
        {"JAVA_OPTS=-Da.password=x -Xmx1g", "JAVA_OPTS=-Da.password=x -Xmx1g"},
    };
    struct metric_buffer room = {0};

    for (size_t i = 0; i < METRIC_COUNT(examples); i++) {
        struct metric_buffer joined = {0};

        metricd_join_arguments(&joined, separate(examples[i][0], &room));
        assert_string_equal(joined.bytes, examples[i][1]);
        metric_buffer_free(&joined);
    }
    metric_buffer_free(&room);
}

static void assert_only_secrets_are_gone(const char *masked, size_t length, size_t harmless, const char *given)
{
    size_t found = 0;

    if (memchr(masked, 'Z', length))
        fail_msg("%s kept a secret: %s", given, masked);
    for (size_t i = 0; i < length; i++)
        found += masked[i] == 'Q';
    if (found != harmless)
        fail_msg("%s lost a harmless argument: %s", given, masked);
}

/* Each secret has a Z at its end and among its other bytes, and each harmless argument has one Q. */
TEST(whatever_a_secret_holds_it_is_gone_and_its_neighbours_are_not)
{
    static const char *const announcements[] = {
        "--password=",
        "--password|",
        "-Dapp.secret=",
        "PGPASSWORD=",
        "-setcookie|",
        "--api-key|",
        "mysql|-p",
        "curl|-u|me:",
        "--env=DB_PASSWORD=",
        "sshpass|-p|",
        "-H|Authorization: Bearer ",
    };
    static const char *const harmless[] = {"--port=Q", "Q", "/etc/Q.conf", "it's Q", "\"Q", "http://Q/a", "-v|Q"};
    struct metric_buffer line = {0}, room = {0}, joined = {0}, masked = {0};
    uint64_t seed = 6;

    for (int round = 0; round < 3000; round++) {
        size_t harmless_count = 0;

        metric_buffer_clear(&line);
        metric_buffer_add_text(&line, "app");
        for (size_t left = 1 + random_below(&seed, 6); left > 0; left--) {
            char secret[12];

            random_text(&seed, secret, sizeof secret, "ZZZ   \t\n\"'\\=:;,&@/{}$*#-\xc3");
            if (random_below(&seed, 2)) {
                metric_buffer_printf(&line, "|%s", harmless[random_below(&seed, METRIC_COUNT(harmless))]);
                harmless_count++;
            } else {
                metric_buffer_printf(&line, "|%s%s%sZ", announcements[random_below(&seed, METRIC_COUNT(announcements))],
                                     secret[0] == '-' || !random_below(&seed, 2) ? "Z" : "", secret);
            }
        }
        metric_buffer_clear(&masked);
        metricd_mask_arguments(&masked, separate(line.bytes, &room));
        assert_only_secrets_are_gone(masked.bytes, masked.length, harmless_count, line.bytes);

        metric_buffer_clear(&joined);
        metric_buffer_clear(&masked);
        metricd_join_arguments(&joined, separate(line.bytes, &room));
        metricd_mask(&masked, joined.bytes, METRIC_TEXT_COMMAND);
        assert_only_secrets_are_gone(masked.bytes, masked.length, harmless_count, joined.bytes);

        metric_buffer_clear(&joined);
        assert_false(metricd_mask(&joined, masked.bytes, METRIC_TEXT_COMMAND));
    }
    metric_buffer_free(&line);
    metric_buffer_free(&room);
    metric_buffer_free(&joined);
    metric_buffer_free(&masked);
}

TEST(a_stranger_gets_the_program_of_any_title)
{
    static const struct example examples[] = {
        {"000007 /bin/app --user alice", "000007 /bin/app"},
        {"000007 app\talice", "000007 app"},
        {"000007 sshd: alice", "000007 sshd:"},
        {"000007 worker[alice]", "000007 worker"},
        {"000007 app,user=alice", "000007 app"},
        {"000007 postgres://alice:x@db", "000007 postgres:"},
        {"000007  alice", "000007 "},
        {"000007 (app with alice and bob)", "000007 (app"},
        {"000007 (kworker/u8:1-events_unbound)"},
        {"000007 (Web Content)"},
        {"000007 <exiting>"},
        {"000007 /tmp/<a>\"b\" alice", "000007 /tmp/<a>\"b\""},
        {"000007 /tmp/<a>/app[alice]", "000007 /tmp/<a>/app"},
        {"000007 /?user=alice", "000007 /"},
    };

    for (size_t i = 0; i < METRIC_COUNT(examples); i++) {
        struct metric_buffer out = {0};

        metricd_redact_name(&out, "3.9", examples[i].text, METRIC_HIDE_ARGUMENTS);
        assert_string_equal(out.bytes, examples[i].masked ? examples[i].masked : examples[i].text);
        metric_buffer_free(&out);
    }
}

TEST(instances_that_differ_only_in_a_secret_stay_apart)
{
    struct metric_instances *list = metric_instances_new(3);

    metric_instances_add(list, &(struct metric_instance){1, "plain", "{\"key\":\"red\"}"});
    metric_instances_add(list, &(struct metric_instance){2, "/?token=a", "{\"path\":\"/?token=a\"}"});
    metric_instances_add(list, &(struct metric_instance){3, "/?token=b", "{\"path\":\"/?token=b\"}"});

    struct metric_instances *redacted = metricd_redact_instances("paths", list, METRIC_MASK_SECRETS);
    assert_string_equal(redacted->items[0].labels, "{\"key\":\"red\"}");
    assert_string_equal(redacted->items[1].name, "/?token=***");
    assert_string_equal(redacted->items[1].labels, "{\"path\":\"/?token=***\"}");
    assert_string_equal(redacted->items[2].name, "/?token=*** #3");
    assert_contains(redacted->items[2].labels, "\"masked\":3");
    metric_instances_unref(redacted);
    metric_instances_unref(list);
}

static struct metric_sample *sample_of(const struct metric_catalog *catalog, const struct metric_instances *list,
                                       const char *const *texts)
{
    struct metric_sample *sample = metric_sample_new(catalog);
    struct metric_result *result = sample->results;

    result->instances = metric_instances_ref(list);
    result->values = metric_arena_alloc(&sample->arena, list->count, sizeof *result->values);
    for (size_t i = 0; i < list->count; i++)
        if (texts[i])
            result->values[result->count++] =
                (struct metric_value){&list->items[i], {.s = metric_arena_strdup(&sample->arena, texts[i])}};
    return sample;
}

TEST(what_a_redactor_remembers_never_changes_its_result)
{
    static const char *const texts[] = {NULL, "app -v", "app --token=a", "app --token=b -v", "app --token=***"};
    struct metric_catalog *catalog = metric_catalog_new(1);
    struct metric_instances *list = metric_instances_new(4);
    struct metric_redactor redactor = {METRIC_MASK_SECRETS};
    struct metric_buffer expected = {0};
    uint64_t seed = 9;

    catalog->descs[0] = (struct metric_desc){"a.line", METRIC_STRING, .flags = METRIC_ARGUMENTS, .indom = "process"};
    for (uint64_t id = 1; id <= 4; id++)
        metric_instances_add(list, &(struct metric_instance){id, id == 2 ? "2 app --token=a" : "1 app"});
    for (int round = 0; round < 500; round++) {
        const char *chosen[4];

        for (size_t i = 0; i < METRIC_COUNT(chosen); i++)
            chosen[i] = texts[random_below(&seed, METRIC_COUNT(texts))];
        struct metric_sample *sample = metricd_redact(&redactor, sample_of(catalog, list, chosen));
        for (size_t i = 0; i < sample->results->count; i++) {
            const struct metric_value *value = &sample->results->values[i];

            metric_buffer_clear(&expected);
            metricd_mask(&expected, chosen[value->instance->id - 1], METRIC_TEXT_COMMAND);
            assert_string_equal(value->datum.s, expected.bytes);
            assert_string_equal(value->instance->name, value->instance->id == 2 ? "2 app --token=***" : "1 app");
        }
        metric_sample_unref(sample);
    }
    metricd_redactor_clear(&redactor);
    metric_buffer_free(&expected);
    metric_instances_unref(list);
    metric_catalog_unref(catalog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_in_commands_are_masked),
        cmocka_unit_test(harmless_arguments_stay_readable),
        cmocka_unit_test(in_names_and_messages_only_plain_secrets_are_masked),
        cmocka_unit_test(without_quotes_a_secret_lasts_until_what_is_plainly_something_else),
        cmocka_unit_test(joining_quotes_only_secrets_that_need_it),
        cmocka_unit_test(whatever_a_secret_holds_it_is_gone_and_its_neighbours_are_not),
        cmocka_unit_test(a_stranger_gets_the_program_of_any_title),
        cmocka_unit_test(instances_that_differ_only_in_a_secret_stay_apart),
        cmocka_unit_test(what_a_redactor_remembers_never_changes_its_result),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
