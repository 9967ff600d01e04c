/** Calls overloaded methods once for each line of its input. */
public class Till {
    static int ring(int amount) {
        return amount + 1;
    }

    static int ring(String item, long[] amounts) {
        return item.length() + amounts.length;
    }

    public static void main(String[] arguments) throws java.io.IOException {
        System.out.println("ready");
        for (int next; (next = System.in.read()) >= 0;) {
            if (next == '\n') {
                System.out.println(ring(ring(ring(0))) + ring("tea", new long[2]));
            }
        }
    }
}
