package io.verbena.memory;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.control.ControlPlane;
import io.verbena.control.Coordinator;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/**
 * A server or a client in a process of its own. The arguments are the device, the coordinator's port, the role, and
 * whether clients are read-only. For each line of input a server prints what it holds, and a client makes a call.
 */
final class DynamicNodeProcess {
    static final int REGION_BYTES = 73 << 12;
    static final byte FILL = 7;

    /** Callback threads come and go, and the one service thread of the {@code tcp} device starts with its first queue. */
    private static final String LASTING_THREADS = "verbena-(?!callback|service).*";

    private DynamicNodeProcess() {}

    static Deployment deployment(boolean isReadOnly) {
        return Cluster.deployment(1, 0)
                .dynamicClients(1)
                .readOnlyClients(isReadOnly)
                .build();
    }

    public static void main(String[] arguments) throws Exception {
        try (Context context =
                Context.open(Testbed.options().device(arguments[0]).build())) {
            ControlPlane plane = Coordinator.at(context, "127.0.0.1", Integer.parseInt(arguments[1]));
            Deployment deployment = deployment(Boolean.parseBoolean(arguments[3]));
            NodeOptions options = Cluster.options()
                    .regionBytes(REGION_BYTES)
                    .servesAtOnce(false)
                    .sharedLanes(1)
                    .build();
            if (arguments[2].equals("server")) serve(MemoryNode.join(context, deployment, 0, plane, options));
            else
                call(MemoryNode.joinAsClient(
                        context,
                        deployment,
                        plane,
                        options.toBuilder().regionBytes(4096).build()));
        }
    }

    private static void serve(MemoryNode node) throws IOException {
        node.region().fill(FILL);
        node.startServing();
        var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        while (input.readLine() != null) {
            try (Stream<Path> descriptors = Files.list(Path.of("/proc/self/fd"))) {
                System.out.printf(
                        "holds clients=%d lanes=%d sockets=%d mappings=%d threads=%d%n",
                        node.counters().get("clients.connected"),
                        node.counters().get("lanes.answered"),
                        descriptors
                                .filter(DynamicNodeProcess::isSocketOrMemoryFile)
                                .count(),
                        mappingsOf(ProcessHandle.current().pid()).size(),
                        Thread.getAllStackTraces().keySet().stream()
                                .filter(thread -> thread.getName().matches(LASTING_THREADS))
                                .count());
            }
        }
    }

    private static boolean isSocketOrMemoryFile(Path descriptor) {
        try {
            return Files.readSymbolicLink(descriptor).toString().matches("socket:.*|/memfd:.*");
        } catch (IOException _) {
            return false; // It has been closed since it was listed.
        }
    }

    /** Returns the lines of the process's map that belong to memory files. */
    static List<String> mappingsOf(long pid) throws IOException {
        return Files.readAllLines(Path.of("/proc", "" + pid, "maps")).stream()
                .filter(line -> line.contains("/memfd:"))
                .toList();
    }

    /** On {@code shm} it reads until a read has ended within its call, because the region is mapped only then. */
    private static void call(MemoryNode node) throws IOException, InterruptedException {
        var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        boolean isShm = node.path().device().equals("shm");
        while (input.readLine() != null) {
            long deadline = System.nanoTime() + Testbed.PATIENCE.toNanos();
            byte[] bytes;
            do bytes = node.remoteMemory().read(GlobalAddress.of(0, 0), 1, Testbed.PATIENCE);
            while (isShm && node.counters().get("operations.done_in_call") == 0 && System.nanoTime() - deadline < 0);
            System.out.println("read " + bytes[0]);
        }
    }
}
