package io.verbena.stream;

import io.verbena.testing.ChildProcess;
import java.util.ArrayList;
import java.util.List;

/** A network namespace that stands for a host. It ends, with the processes that were started in it, when it is closed. */
final class NetworkNamespace implements AutoCloseable {
    private final ChildProcess holder =
            ChildProcess.start(List.of("unshare", "--net", "sh", "-ec", "ip link set lo up; echo ready; read -r _"));
    private final List<ChildProcess> processes = new ArrayList<>();

    NetworkNamespace() throws InterruptedException {
        holder.awaitOutput("ready");
    }

    /** Joins the two namespaces by a link, which is {@code eth0} in each. */
    void linkTo(NetworkNamespace other) throws InterruptedException {
        run("ip link add eth0 type veth peer name eth0 netns " + other.holder.pid());
        for (NetworkNamespace end : List.of(this, other)) end.run("ip link set eth0 up");
    }

    /** Returns the output of a shell script that has succeeded. */
    String run(String script) throws InterruptedException {
        return String.join(
                "\n", start(List.of("sh", "-ec", script)).awaitSuccess().output());
    }

    ChildProcess start(List<String> command) {
        processes.add(ChildProcess.start(
                ChildProcess.under(List.of("nsenter", "--net", "--target", Long.toString(holder.pid())), command)));
        return processes.getLast();
    }

    @Override
    public void close() {
        processes.forEach(ChildProcess::close);
        holder.close();
    }
}
