import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.locks.LockSupport;

/** For each line of input "COLLECTIONS THREADS", collects and starts that many, and then prints a line. */
public class Collect {
    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null;) {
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
