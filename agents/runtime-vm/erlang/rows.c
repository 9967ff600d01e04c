/* The metrics of an Erlang node and of ejabberd, and the expressions that give them. */
#include "vm.h"

const struct metric_indom vm_indom = {"erlang.node", "Erlang nodes that are up", .label = "node"};
const struct metric_indom vm_top_indom = {"erlang.top", "The heaviest processes, as NODE/PID NAME"};
static const struct metric_indom targets = {"erlang.target", "Erlang nodes in the configuration", .label = "node"};
static const struct metric_indom tables = {"erlang.ets", "The largest ETS tables, as NODE/NAME"};
static const struct metric_indom hosts = {"ejabberd.host", "ejabberd's virtual hosts, as NODE/HOST"};

/* wall_clock and runtime are not asked for: that would reset what the application measures with them. */
static const struct erlang_query load = {
    "lists:map(fun erlang:statistics/1, [total_run_queue_lengths, total_run_queue_lengths_all])"
    " ++ [element(1, erlang:statistics(reductions)), element(1, erlang:statistics(context_switches))]"};
static const struct erlang_query collections = {
    "{Count, Words, _} = erlang:statistics(garbage_collection), {Count, Words * erlang:system_info(wordsize)}"};
static const struct erlang_query io = {"erlang:statistics(io)"};
static const struct erlang_query counts = {
    "lists:map(fun erlang:system_info/1, [process_count, process_limit, port_count, port_limit, atom_count,"
    " atom_limit, ets_count, ets_limit, schedulers_online, otp_release])"};
static const struct erlang_query identity = {
    "{list_to_integer(os:getpid()), length(nodes()),"
    " erlang:convert_time_unit(erlang:monotonic_time() - erlang:system_info(start_time), native, 1000)}"};
static const struct erlang_query memory = {
    "erlang:memory([total, processes, processes_used, system, atom, atom_used, binary, code, ets])"};

#define COLUMNS(rows, count) "list_to_tuple([[element(I, Row) || Row <- " rows "] || I <- lists:seq(1, " #count ")])"

/* Two looks at every process, 100 ms apart, tell which are busy now. A match specification does the sifting, since
 * an evaluated loop would be ten times slower. */
const char vm_top_text[] =
    "process_flag(priority, low), Pids = lists:delete(self(), processes()), Count = length(Pids),"
    " Began = erlang:monotonic_time(1000000),"
    " Before = lists:zipwith(fun erlang:process_info/2, Pids, lists:duplicate(Count, reductions)),"
    " receive after 100 -> ok end,"
    " Passed = erlang:monotonic_time(1000000) - Began,"
    " After = lists:zipwith(fun erlang:process_info/2, Pids,"
    "                       lists:duplicate(Count, [memory, message_queue_len, reductions])),"
    " All = ets:match_spec_run(lists:zip3(Pids, Before, After), ets:match_spec_compile("
    "   [{{'$1', {'_', '$2'}, [{'_', '$3'}, {'_', '$4'}, {'_', '$5'}]}, [],"
    "     [{{'$1', '$3', '$4', '$5', {'-', '$5', '$2'}}}]}])),"
    " Chosen = [Row || Column <- [2, 3, 5], Row <- lists:sublist(lists:reverse(lists:keysort(Column, All)), Most),"
    "                  element(Column, Row) > 0],"
    " Title = fun(_, [{_, []}, {_, Call}]) when element(1, Call) =/= proc_lib -> Call;"
    "            (Pid, [{_, []}, _]) -> proc_lib:translate_initial_call(Pid);"
    "            (_, [{_, Name}, _]) -> Name;"
    "            (_, undefined) -> gone end,"
    " Rows = [{unicode:characters_to_binary(lists:concat([pid_to_list(Pid), ' ' |"
    "            case Title(Pid, process_info(Pid, [registered_name, initial_call])) of"
    "              {M, F, A} -> [M, ':', F, '/', A]; Registered -> [Registered] end])),"
    "          Bytes, Messages, Reductions, Recent * 1000000 div Passed}"
    "         || {Pid, Bytes, Messages, Reductions, Recent} <- lists:usort(Chosen)], " COLUMNS("Rows", 5);

static const struct erlang_query ets = {
    "process_flag(priority, low), Word = erlang:system_info(wordsize),"
    " Sums = lists:foldl(fun({Name, Size, Words}, Sums) ->"
    "                      {Bytes, Objects} = maps:get(Name, Sums, {0, 0}),"
    "                      Sums#{Name => {Bytes + Words * Word, Objects + Size}} end, #{},"
    "   [{Name, Size, Words} || Table <- ets:all(), Name <- [ets:info(Table, name)], Size <- [ets:info(Table, size)],"
    "                           Words <- [ets:info(Table, memory)], is_integer(Words)]),"
    " Largest = lists:sublist(lists:reverse(lists:keysort(2, maps:to_list(Sums))), 100),"
    " Rows = [{Name, Bytes, Objects} || {Name, {Bytes, Objects}} <- Largest], " COLUMNS("Rows", 3),
    .guarded = true, .indom = &tables};

/* Looking for the process first keeps a node without ejabberd from searching for its modules. */
#define IF_EJABBERD(text) "case whereis(ejabberd_sm) of undefined -> {}; _ -> " text " end"

static const struct erlang_query sessions = {IF_EJABBERD("{length(ejabberd_sm:dirty_get_my_sessions_list())}"),
                                             .guarded = true};
static const struct erlang_query host_sessions = {
    IF_EJABBERD("Hosts = ejabberd_option:hosts(), {Hosts, lists:map(fun ejabberd_sm:get_vh_session_number/1, Hosts)}"),
    .guarded = true, .indom = &hosts};
static const struct erlang_query host_users = {
    IF_EJABBERD("Hosts = ejabberd_option:hosts(), {Hosts, lists:map(fun ejabberd_auth:count_users/1, Hosts)}"),
    .guarded = true, .indom = &hosts};

#define FROM(...) ERLANG_FROM(vm_source, __VA_ARGS__)
#define NODE(...) FROM(__VA_ARGS__), &vm_indom
#define TOP(field) {&vm_source, KEY_TOP, field}, &vm_top_indom, METRIC_COSTLY

// clang-format off
const struct metric_def vm_rows[] = {
    {"erlang.up",                    METRIC_U32,    METRIC_INSTANT,  "none",  "1 if the node answered in time, else 0", {&vm_source, KEY_HEALTH}, &targets},
    {"erlang.error",                 METRIC_STRING, METRIC_INSTANT,  "none",  "Why the node is down; empty while it is up", {&vm_source, KEY_HEALTH}, &targets},
    {"erlang.release",               METRIC_STRING, METRIC_DISCRETE, "none",  "The node's release of Erlang/OTP", NODE(counts, 9)},
    {"erlang.pid",                   METRIC_U32,    METRIC_DISCRETE, "none",  "The node's process id on its own host\nFor its CPU time and resident memory, look that process up in proc.", NODE(identity, 0)},
    {"erlang.peers",                 METRIC_U32,    METRIC_INSTANT,  "count", "Other nodes that it is connected to, hidden ones aside", NODE(identity, 1)},
    {"erlang.uptime",                METRIC_DOUBLE, METRIC_INSTANT,  "sec",   "Time since the node started", NODE(identity, 2, .units = "millisec")},
    {"erlang.schedulers",            METRIC_U32,    METRIC_DISCRETE, "count", "Schedulers that are online", NODE(counts, 8)},
    {"erlang.run_queue",             METRIC_U32,    METRIC_INSTANT,  "count", "Processes and ports that wait for a CPU\nWhile this stays above erlang.schedulers, the node has more work than it can do.", NODE(load, 0)},
    {"erlang.run_queue_all",         METRIC_U32,    METRIC_INSTANT,  "count", "The run queue, with work that waits for a dirty I/O scheduler", NODE(load, 1)},
    {"erlang.reductions",            METRIC_U64,    METRIC_COUNTER,  "count", "Work done, in reductions of about one function call each", NODE(load, 2)},
    {"erlang.context_switches",      METRIC_U64,    METRIC_COUNTER,  "count", "Times that a scheduler went on to another process", NODE(load, 3)},
    {"erlang.gc.count",              METRIC_U64,    METRIC_COUNTER,  "count", "Garbage collections, of all processes", NODE(collections, 0)},
    {"erlang.gc.reclaimed",          METRIC_U64,    METRIC_COUNTER,  "byte",  "Heap that garbage collections have freed", NODE(collections, 1)},
    {"erlang.io.input",              METRIC_U64,    METRIC_COUNTER,  "byte",  "Data received through ports", NODE(io, 0)},
    {"erlang.io.output",             METRIC_U64,    METRIC_COUNTER,  "byte",  "Data sent through ports", NODE(io, 1)},
    {"erlang.process.count",         METRIC_U32,    METRIC_INSTANT,  "count", "Processes, ours among them", NODE(counts, 0)},
    {"erlang.process.limit",         METRIC_U32,    METRIC_DISCRETE, "count", "The most processes that can exist (+P)", NODE(counts, 1)},
    {"erlang.port.count",            METRIC_U32,    METRIC_INSTANT,  "count", "Open ports, sockets among them", NODE(counts, 2)},
    {"erlang.port.limit",            METRIC_U32,    METRIC_DISCRETE, "count", "The most ports that can be open (+Q)", NODE(counts, 3)},
    {"erlang.atom.count",            METRIC_U32,    METRIC_INSTANT,  "count", "Atoms\nThey are never freed, and the node dies when they reach erlang.atom.limit.", NODE(counts, 4)},
    {"erlang.atom.limit",            METRIC_U32,    METRIC_DISCRETE, "count", "The most atoms that can exist (+t)", NODE(counts, 5)},
    {"erlang.memory.total",          METRIC_U64,    METRIC_INSTANT,  "byte",  "Memory that the node has allocated: processes and system", NODE(memory, 0)},
    {"erlang.memory.processes",      METRIC_U64,    METRIC_INSTANT,  "byte",  "Memory allocated to processes", NODE(memory, 1)},
    {"erlang.memory.processes_used", METRIC_U64,    METRIC_INSTANT,  "byte",  "The part of that which is in use", NODE(memory, 2)},
    {"erlang.memory.system",         METRIC_U64,    METRIC_INSTANT,  "byte",  "Memory that is no process's; it takes in atoms, binaries, code and ETS", NODE(memory, 3)},
    {"erlang.memory.atom",           METRIC_U64,    METRIC_INSTANT,  "byte",  "Memory allocated to atoms", NODE(memory, 4)},
    {"erlang.memory.atom_used",      METRIC_U64,    METRIC_INSTANT,  "byte",  "The part of that which is in use", NODE(memory, 5)},
    {"erlang.memory.binary",         METRIC_U64,    METRIC_INSTANT,  "byte",  "Memory of binaries that lie outside process heaps", NODE(memory, 6)},
    {"erlang.memory.code",           METRIC_U64,    METRIC_INSTANT,  "byte",  "Memory of loaded modules", NODE(memory, 7)},
    {"erlang.memory.ets",            METRIC_U64,    METRIC_INSTANT,  "byte",  "Memory of ETS tables", NODE(memory, 8)},
    {"erlang.ets.count",             METRIC_U32,    METRIC_INSTANT,  "count", "ETS tables", NODE(counts, 6)},
    {"erlang.ets.limit",             METRIC_U32,    METRIC_DISCRETE, "count", "The number of ETS tables that the node is sized for (+e)", NODE(counts, 7)},
    {"erlang.ets.table.memory",      METRIC_U64,    METRIC_INSTANT,  "byte",  "Memory of each of the 100 largest ETS tables\nTables that have the same name are added up.", FROM(ets, 1), &tables, METRIC_COSTLY},
    {"erlang.ets.table.size",        METRIC_U64,    METRIC_INSTANT,  "count", "Objects in each of the 100 largest ETS tables\nTables that have the same name are added up.", FROM(ets, 2), &tables, METRIC_COSTLY},
    {"erlang.top.memory",            METRIC_U64,    METRIC_INSTANT,  "byte",  "Memory of the heaviest processes\nThose are the first few (the node's `top` setting) by memory, by mailbox and by activity.", TOP(1)},
    {"erlang.top.mailbox",           METRIC_U64,    METRIC_INSTANT,  "count", "Messages that wait for each of the heaviest processes", TOP(2)},
    {"erlang.top.reductions",        METRIC_U64,    METRIC_COUNTER,  "count", "Work done by each of the heaviest processes", TOP(3)},
    {"erlang.top.activity",          METRIC_U64,    METRIC_INSTANT,  "count / sec", "Reductions of each of the heaviest processes, over the last 100 ms", TOP(4)},
    {"ejabberd.sessions",            METRIC_U32,    METRIC_INSTANT,  "count", "Client sessions on this node", NODE(sessions, 0)},
    {"ejabberd.host.sessions",       METRIC_U32,    METRIC_INSTANT,  "count", "Client sessions of a virtual host, in the whole cluster", FROM(host_sessions, 1), &hosts},
    {"ejabberd.host.users",          METRIC_U32,    METRIC_INSTANT,  "count", "Registered users of a virtual host", FROM(host_users, 1), &hosts},
};
// clang-format on

const size_t vm_row_count = METRIC_COUNT(vm_rows);
