package io.verbena.cli.perf;

import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.PeerTimeout;
import io.verbena.cli.support.TcpSetup;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.ServerSocket;
import java.util.Arrays;
import java.util.Set;
import java.util.stream.Collectors;

/** The listening end of {@code perf}. It serves the tests that one client asks for, and ends when the client does. */
final class PerfServer {
    private PerfServer() {}

    static void run(HostPort address, PerfSettings local, PrintWriter messages) throws IOException {
        run(TcpSetup.listen(address, messages), local, messages);
    }

    /** Closes the listener once the client has connected. */
    static void run(ServerSocket listener, PerfSettings local, PrintWriter messages) throws IOException {
        try (ControlConnection client = acceptClient(listener, local, messages)) {
            try {
                PerfSettings settings = local.withClientDevice(client.receiveText());
                Set<TestPlan.Layer> layers = Arrays.stream(client.receiveText().split(" ", -1))
                        .map(test -> TestPlan.TestName.parse(test).layer())
                        .collect(Collectors.toSet());
                try (var workloads = new WorkloadFactory(settings, layers, client, false, messages)) {
                    client.sendText(PerfClient.READY);
                    for (String test = client.receiveText();
                            !test.equals(PerfClient.END);
                            test = client.receiveText()) {
                        serveTest(workloads, receivePlan(test, client), client);
                    }
                }
            } catch (RuntimeException failure) {
                client.reportFailure(failure);
                throw failure;
            }
        }
    }

    private static ControlConnection acceptClient(ServerSocket listener, PerfSettings local, PrintWriter messages)
            throws IOException {
        var timeout = new PeerTimeout(local.options().connectTimeout());
        try (listener) {
            while (true) {
                var caller = new ControlConnection(TcpSetup.accept(listener, timeout), timeout);
                try {
                    caller.handshake(local.secret(), false);
                    return caller;
                } catch (CommandFailure _) {
                    messages.println(
                            "turned away " + caller.socket.getInetAddress().getHostAddress()
                                    + ", which is not a `verbena perf` with this secret");
                    messages.flush();
                    caller.close();
                }
            }
        }
    }

    private static TestPlan receivePlan(String firstText, ControlConnection client) {
        boolean hasWindow = firstText.equals(PerfClient.WINDOW);
        long windowBytes = hasWindow ? Long.parseLong(client.receiveText()) : TestPlan.MAX_WINDOW_BYTES;
        return new TestPlan(
                TestPlan.TestName.parse(hasWindow ? client.receiveText() : firstText),
                Long.parseLong(client.receiveText()),
                Boolean.parseBoolean(client.receiveText()),
                windowBytes);
    }

    private static void serveTest(WorkloadFactory workloads, TestPlan plan, ControlConnection client) {
        try (Workload workload = workloads.open(plan)) {
            client.sendText(PerfClient.READY);
            for (String round = client.receiveText(); !round.equals(PerfClient.END); round = client.receiveText()) {
                if (round.equals(PerfClient.BACKGROUND_CPU)) {
                    client.sendText(Long.toString(BackgroundCpuTime.cpuNanos()));
                    continue;
                }
                serveRound(workload, Long.parseLong(round), client);
            }
        }
    }

    private static void serveRound(Workload workload, long operations, ControlConnection client) {
        client.sendText(PerfClient.READY);
        try {
            workload.runServer(operations);
        } catch (CommandFailure failure) {
            throw client.withPeerFailure(failure);
        }
        client.sendText(PerfClient.READY);
    }
}
