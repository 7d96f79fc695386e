package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** {@link Hello#DISCOVER} between two network namespaces, where only a datagram can tell what the server is. */
@Tag("system")
class DiscoveryBetweenHostsTest {
    private static final String BY_RDMA = "ping by udp:10.9.0.1";
    private static final String PLAIN = " by tcp (the server is plain TCP)";
    private static final String SILENT = " by tcp (the server's host did not answer on UDP port 18516)";

    private NetworkNamespace near;
    private NetworkNamespace far;
    private ChildProcess client;
    private ChildProcess server;

    @BeforeEach
    void linkTwoHosts() throws InterruptedException {
        near = new NetworkNamespace();
        far = new NetworkNamespace();
        near.linkTo(far);
        near.run("ip addr add 10.9.0.1/24 dev eth0; ip addr add fd09::1/64 dev eth0 nodad");
        far.run("""
                for host in 2 3; do ip addr add 10.9.0.$host/24 dev eth0; ip addr add fd09::$host/64 dev eth0 nodad; done
                nft "add table inet host; add chain inet host in { type filter hook input priority 0; }"
                """);
        client = start(near, "udp:10.9.0.1,tcp");
        server = start(far, "udp:10.9.0.2,tcp");
    }

    @AfterEach
    void removeHosts() {
        if (near != null) near.close();
        if (far != null) far.close();
    }

    private static ChildProcess start(NetworkNamespace host, String device) {
        return host.start(ChildProcess.javaCommand(DiscoveryProcess.class, device));
    }

    private static String tell(ChildProcess process, String command, String answer)
            throws IOException, InterruptedException {
        process.println(command);
        return process.awaitOutput(answer);
    }

    private String connect(String address) throws IOException, InterruptedException {
        return tell(client, "connect " + address, "got ");
    }

    private void filterQuestions(String verdict) throws InterruptedException {
        far.run("nft add rule inet host in udp dport 18516 " + verdict);
    }

    private void assertFilterHasMatched() throws InterruptedException {
        assertThat(far.run("nft list chain inet host in")).containsPattern("counter packets [1-9]");
    }

    @Test
    void aListenerIsFoundAtEachOfItsAddressesAndAtNoOther() throws Exception {
        filterQuestions("counter");
        tell(server, "listen :: 7000", "listening");
        tell(server, "listen 10.9.0.3 7001", "listening");
        tell(server, "listen fd09::3 7001", "listening");
        tell(server, "listen-plain 10.9.0.2 7001", "listening");

        for (String host : List.of("10.9.0.2", "10.9.0.3", "fd09::2", "fd09::3"))
            assertThat(connect(host + " 7000")).as(host).isEqualTo(BY_RDMA);
        assertThat(connect("10.9.0.3 7001")).isEqualTo(BY_RDMA);
        assertThat(connect("fd09::3 7001")).isEqualTo(BY_RDMA);
        assertThat(connect("10.9.0.2 7001")).isEqualTo("ping 1" + PLAIN);
        assertFilterHasMatched();
    }

    @Test
    void theResponderOfAnyProcessAnswersForTheWholeHost() throws Exception {
        tell(server, "listen 10.9.0.2 7000", "listening");
        ChildProcess other = start(far, "tcp");
        tell(other, "listen 10.9.0.2 7001", "listening");

        // Whichever responder gets the questions, one of these two listeners is not its own.
        assertThat(connect("10.9.0.2 7000")).isEqualTo(BY_RDMA);
        assertThat(connect("10.9.0.2 7001")).startsWith("ping by tcp").doesNotContain("plain", "18516");

        other.kill();
        tell(server, "listen-plain 10.9.0.2 7001", "listening");
        assertThat(connect("10.9.0.2 7000")).isEqualTo(BY_RDMA);
        assertThat(connect("10.9.0.2 7001")).isEqualTo("ping 1" + PLAIN);
    }

    @Test
    void aHostWithoutVerbenaRefusesTheQuestionAndItsServerGetsOneConnection() throws Exception {
        tell(server, "listen-plain :: 7000", "listening");

        assertThat(connect("10.9.0.2 7000")).isEqualTo("ping 1" + PLAIN);
        assertThat(connect("fd09::2 7000")).isEqualTo("ping 2" + PLAIN);
    }

    @Test
    void aHostThatDropsTheQuestionGetsPlainTcpUntilItAnswersAgain() throws Exception {
        filterQuestions("counter drop");
        tell(server, "listen :: 7000", "listening");
        tell(server, "listen-plain :: 7001", "listening");

        assertThat(connect("10.9.0.2 7001")).isEqualTo("ping 1" + SILENT);
        assertThat(connect("10.9.0.2 7000")).isEqualTo("ping" + SILENT);
        // This connect timeout is shorter than the time that a host has to answer.
        assertThat(tell(client, "connect-polled 10.9.0.2 7000 PT0.49S PT0S", "got "))
                .isEqualTo("socket 1" + SILENT);
        assertFilterHasMatched();

        far.run("nft flush chain inet host in");
        // A client hardly waits for a host that has been silent, so only a later connection profits from the answer.
        String outcome = connect("10.9.0.2 7000");
        for (int left = 1000; left > 0 && outcome.endsWith(SILENT); left--) outcome = connect("10.9.0.2 7000");
        assertThat(outcome).isEqualTo(BY_RDMA);
    }

    @Test
    void aLostQuestionIsRepeatedAndGarbageLeavesTheResponderAtWork() throws Exception {
        tell(server, "listen :: 7000", "listening");
        tell(client, "garbage 10.9.0.2 0", "done");
        filterQuestions("numgen inc mod 1000 0 counter drop");

        assertThat(connect("10.9.0.2 7000")).isEqualTo(BY_RDMA);
        assertFilterHasMatched();
        assertThat(server.errors()).noneMatch(line -> line.contains("Answering a client has failed"));
    }

    @Test
    void anAddressThatNatHasTranslatedMeansPlainTcp() throws Exception {
        near.run("""
                nft "add table ip nat; add chain ip nat out { type nat hook output priority -100; };
                     add rule ip nat out ip daddr 10.9.0.99 dnat to 10.9.0.2"
                """);
        tell(server, "listen :: 7000", "listening");

        assertThat(connect("10.9.0.99 7000")).isEqualTo("ping" + PLAIN);
    }

    /** By then a listener may have taken the silent connection for plain TCP, and would pass a hello on as data. */
    @Test
    void aClientThatIsHeldUpWhileItAsksSendsItsHelloOnANewConnection() throws Exception {
        tell(server, "listen :: 7000", "listening");

        assertThat(tell(start(near, "tcp"), "connect-polled 10.9.0.2 7000 PT60S PT1.1S", "got "))
                .matches("socket [23] by tcp.*")
                .doesNotContain("plain", "18516");
    }

    @Test
    void aListenerWarnsAndStillServesIfAnotherProgramHasTheRespondersPort() throws Exception {
        tell(server, "occupy", "done");
        tell(server, "listen :: 7000", "listening");

        server.awaitError("WARNING: Cannot answer on UDP port 18516");
        assertThat(connect("10.9.0.2 7000")).isEqualTo("ping" + SILENT);
    }
}
