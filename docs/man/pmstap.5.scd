pmstap(5)

# NAME

pmstap - the language of probe scripts

# DESCRIPTION

A script is a list of probes, functions, globals, aliases and macros, in the
language of SystemTap 4.8 without embedded C. Semicolons are optional and
newlines mean nothing. Comments are *#*, *//* and */\* \*/*.

```
global total = 0, seen%[500]    # at most 500 rows, and the oldest go
function half:long(n:long) { return n / 2 }
@define twice(x) %( ((@x) * 2) %)
probe reads = syscall.read, syscall.pread64 ? { size = count }
probe reads if (total < 100) { total += @twice(size) }
```

An alias's statements run before the handler, or after it if it is defined with
*+=*; further parts, such as *.return*, are passed on. *?* makes a point
optional, *!* also ends the list if the point exists, and *{a,b}* gives
alternatives.

*$1* is the first argument as tokens, *@1* the same as a string, and *$#* their
number. *%(* _test_ *%?* _text_ *%:* _text_ *%)* chooses text by those, by
*kernel_v*, *arch* or *CONFIG\_*_NAME_.

# VALUES

Values are signed 64-bit numbers, which wrap, and strings. Types are inferred.
Variables are local unless declared global, and begin as 0 or "". Arrays and
aggregates are global; an array has up to 9 keys.

```
a[x, y]    [x, *] in a    delete a[x, *]    delete a
foreach (value = [x, y] in a- limit 10)     # by falling value
foreach ([x+, y] in a[*, "k"])              # by rising key
s <<< n    @count(s) @sum @min @max @avg @variance
foreach (k in stats @sum-) print(@hist_log(stats[k]))
print(@hist_linear(s, low, high, step))
```

The operators, from the loosest, are:

```
= += -= *= /= %= <<= >>= >>>= &= |= ^= .= <<<
?:      ||      &&      |      ^      &      in
== != < <= > >= =~ !~      << >> >>>      . (joins strings)
+ -      * / %      unary - ! ~      ++ --
```

The pattern of *=~* is a literal, in PCRE2's syntax, which takes in POSIX's
extended one; of two alternatives that match, the first wins.

The statements are *if*, *else*, *while*, *for*, *foreach*, *break*,
*continue*, *return*, *delete*, *next* (which leaves the handler) and *try { }
catch (*_message_*) { }*. An error that is not caught ends the run.

# PROBE POINTS

```
begin(N)  end(N)  error  oneshot  never        N, if given, orders them
timer.s(N)  .ms  .us  .ns  .hz                 at most one in 10 us
timer.profile  timer.profile.freq.hz(N)        100 a second for each CPU
process("PATH")  process(PID)  process         the last is the target
    .begin  .end  .thread.begin  .thread.end   begin: at exec and at fork
    [.library("NAME")] and then
    .function("GLOB[@FILE[:LINE]]")            .call .inline .return
    .statement("GLOB@FILE:N")                  also :*  :N-M  +N
    [.provider("P")].mark("GLOB")              $arg1... $$name $$provider
syscall.GLOB  nd_syscall.GLOB                  name argstr, each argument
    .return                                    name retval retstr
syscall_any  syscall_any.return                name syscall_nr arg1...
kernel.function("GLOB")  .return               kernel.statement("...")
kernel.trace("GLOB")
perf.type(N).config(N)  .sample(N)  .hz(N)     perf.sw.*  perf.hw.*
netfilter.hook("NF_INET_LOCAL_IN").pf("NFPROTO_IPV4")      $skb $state
netfilter.{ip,ipv4,ipv6}.{pre_routing,local_in,forward,local_out,post_routing}
                                               saddr daddr sport dport length
java(PID).class("GLOB").method("GLOB[(TYPES)]")  .return
                                               class method signature
```

The built-in tapset adds *tcp.sendmsg*, *tcp.recvmsg* and the same for *udp*;
*vfs.read*, *vfs.write*, *vm.pagefault*, *signal.send*, *netdev.\**,
*scheduler.\**, *irq_handler.\** and *kprocess.\**. *pmstap -L* _POINT_ lists the
variables of each. A syscall's string, such as *filename*, is in quotes;
*filename_unquoted* is not.

# THE PROBED PROGRAM

```
$x  $p->member  $a[i]  &$x  $return     -> serves for structs too
$$parms  $$locals  $$vars  $$return     name=0xHEX for each
$p$  $$parms$   and   $p$$  $$parms$$   with members, and with theirs
@var("name")  @var("name@file.c")       a static or a global
@cast(address, "type")  @cast(address, "type", "kernel" or "PATH")
@defined($x)  @choose_defined($x, $y)
@entry(expression)                      at a return: as it was at the entry
```

In a return probe, variables but *$return* and *@var* have the values that they
had at the entry; if that was not seen, the handler does not run. What was
optimised out is an error, or *?* in a list. Setting any of these needs *-g*.

# FUNCTIONS

```
print println printf printd printdln       sprint... give the string
log warn error assert exit system target   system does not wait
pid tid ppid uid gid cpu execname cmdline_str target_set_pid
pp pn ppfunc probefunc thread_indent
gettimeofday_s _ms _us _ns   local_clock_s _ms _us _ns   ctime tz_ctime
start_stopwatch stop_stopwatch delete_stopwatch read_stopwatch_us
strlen substr strpos isinstr stringat strtol tokenize str_replace text_str
matched ngroups errno_str errno_p signal_str syscall_name randint
user_string(address [, otherwise])   user_string_n(address, n [, otherwise])
user_string_quoted   user_bytes(address, n, most)
user_char _short _int _long _pointer _int8 ... _uint64
int_arg uint_arg long_arg ulong_arg pointer_arg returnval register
user_mode addr uaddr symname usymname umodname
ntohs ntohl htons htonl ip_ntop MAJOR MINOR MKDEV   ansi_...
```

With BPF there are also *kernel_string*, *kernel_int* and the like; *euid*,
*egid* and *pexecname*; and *task_current*, *task_parent*, *task_pid*,
*task_execname* and their relatives.

Formats are literals, with *%d %i %u %x %X %o %c %s %p %%* and C's flags, widths
and precisions. In a handler, the time is that of its event.

# SEE ALSO

*pmstap*(1)
