import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.concurrent.locks.LockSupport;

/**
 * For each line of input "COLLECTIONS THREADS", collects and starts that many, and then prints a line. For "churn" it
 * makes garbage until the collector has had work of every kind, and for "own" it prints the JVM's own figures.
 */
public class Collect {
    static Object[] kept = new Object[500];

    static String churn() {
        for (int i = 0; i < 20000; i++)
            kept[i % kept.length] = new byte[10000];
        for (int i = 0; i < 3; i++)
            System.gc();
        return "done";
    }

    /** Pauses, their milliseconds, and the bytes that the heap has taken. */
    static String own() {
        long pauses = 0, time = 0;
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            if (collector.getName().endsWith("Cycles"))
                continue;
            pauses += collector.getCollectionCount();
            time += collector.getCollectionTime();
        }
        return pauses + " " + time + " " + ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getCommitted();
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null;) {
            if (line.equals("churn") || line.equals("own")) {
                System.out.println(line.equals("own") ? own() : churn());
                continue;
            }
            String[] counts = line.split(" ");
            for (int i = 0; i < Integer.parseInt(counts[0]); i++)
                System.gc();
            for (int i = 0; i < Integer.parseInt(counts[1]); i++) {
                Thread thread = new Thread(() -> {
                    for (;;)
                        LockSupport.park();
                });
                thread.setDaemon(true);
                thread.start();
            }
            System.out.println("done");
        }
    }
}
