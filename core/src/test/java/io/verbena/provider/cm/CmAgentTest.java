package io.verbena.provider.cm;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Fabric;
import io.verbena.base.Gid;
import io.verbena.base.GidEntry;
import io.verbena.base.LinkLayer;
import io.verbena.base.Mtu;
import io.verbena.base.Port;
import io.verbena.base.PortState;
import io.verbena.base.QueuePairState;
import io.verbena.base.Route;
import io.verbena.provider.soft.DeviceCounters;
import io.verbena.provider.spi.ConnectionEvent;
import io.verbena.provider.spi.ConnectionHandle;
import io.verbena.provider.spi.ConnectionParameters;
import io.verbena.provider.spi.ListenerHandle;
import io.verbena.provider.spi.RejectReasons;
import io.verbena.testing.ByteMutator;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.assertj.core.api.InstanceOfAssertFactories;
import org.junit.jupiter.api.Test;

/** The protocol alone, fed with messages by hand. */
class CmAgentTest {
    private static final Gid OWN = Gid.parse("10.77.0.11");
    private static final Gid PEER = Gid.parse("10.77.0.10");
    private static final InetSocketAddress SERVICE = new InetSocketAddress(OWN.toInetAddress(), 7174);
    private static final long PEER_GUID = 0x1122_3344_5566_7788L;
    private static final int BACKLOG = 8;

    private final DeviceCounters counters = new DeviceCounters();
    private final List<CmMessage> sent = new ArrayList<>();
    private final List<ConnectionEvent> events = new ArrayList<>();
    private final CmLink link = new Link(PEER);
    private final CmAgent agent = new CmAgent(
            new Random(1),
            () -> Port.of(
                    1,
                    PortState.ACTIVE,
                    LinkLayer.ETHERNET,
                    Mtu.MTU_1024,
                    0,
                    List.of(GidEntry.of(0, OWN, Fabric.ROCE_V2, null))),
            new CmCounters(counters));

    private final class Link implements CmLink {
        private final Gid gid;

        Link(Gid gid) {
            this.gid = gid;
        }

        @Override
        public Gid gid() {
            return gid;
        }

        @Override
        public int lid() {
            return 0;
        }

        @Override
        public boolean isAt(InetAddress address) {
            return Gid.of(address).equals(gid);
        }

        @Override
        public boolean isReliable() {
            return false;
        }

        @Override
        public void send(byte[] message) {
            sent.add(CmMessage.decode(message));
        }
    }

    CmAgentTest() {
        var handle = new ListenerHandle() {
            @Override
            public InetSocketAddress address() {
                return SERVICE;
            }

            @Override
            public void close() {}
        };
        agent.tryListen(new CmListener(handle, BACKLOG, this::onEvent));
    }

    private void onEvent(CmConnection connection, Function<ConnectionHandle, ConnectionEvent> event) {
        events.add(event.apply(null));
    }

    private static ConnectionParameters parameters(int queuePair) {
        return new ConnectionParameters(
                queuePair,
                2,
                3,
                17,
                6,
                7,
                false,
                Mtu.MTU_1024,
                Route.builder().build(),
                SECONDS.toNanos(10),
                new byte[] {42});
    }

    private static CmMessage request(int id, int queuePair, Mtu mtu) {
        return CmMessage.of(CmType.REQ, id, id, 0)
                .proposing(PEER_GUID, 5, mtu, parameters(queuePair))
                .between(PEER, new InetSocketAddress(PEER.toInetAddress(), 40_000), OWN, SERVICE);
    }

    private CmConnection receive(CmMessage message) {
        return agent.onMessage(link, message.bytes(), 0);
    }

    private CmConnection establish(int id, int queuePair) {
        CmConnection connection = receive(request(id, queuePair, Mtu.MTU_1024));
        connection.accept(parameters(1000 + id), 0);
        receive(CmMessage.of(CmType.RTU, id, id, connection.id));
        return connection;
    }

    private List<CmType> sentTypes() {
        return sent.stream().map(CmMessage::type).toList();
    }

    private List<String> eventNames() {
        return events.stream().map(event -> event.getClass().getSimpleName()).toList();
    }

    private long count(String name) {
        return counters.view().get(name);
    }

    /** The capture has the kernel's own exchange for {@code rping}. */
    @Test
    void theKernelsMessagesAreRead() throws IOException {
        String capture;
        try (InputStream file = getClass().getResourceAsStream("/rxe-capture.pcap")) {
            capture = new String(file.readAllBytes(), ISO_8859_1);
        }
        List<CmMessage> messages = Pattern.compile("(?s)\\x01\\x07\\x02\\x03.{252}")
                .matcher(capture)
                .results()
                .map(found -> CmMessage.decode(found.group().getBytes(ISO_8859_1)))
                .toList();

        assertThat(messages)
                .extracting(CmMessage::type)
                .startsWith(CmType.REQ, CmType.REP, CmType.RTU, CmType.DREQ)
                .endsWith(CmType.DREP);
        CmMessage request = messages.get(0);
        CmMessage reply = messages.get(1);
        assertThat(List.of(
                        request.port(),
                        request.ackTimeout(),
                        request.retryCount(),
                        request.route().build().hopLimit()))
                .containsExactly(7174, 17, 7, 64);
        assertThat(request.mtu()).isEqualTo(Mtu.MTU_1024);
        assertThat(Gid.of(request.senderAddress().getAddress())).isEqualTo(request.senderGid());
        assertThat(List.of(request.proposal(), reply.proposal()))
                .allMatch(depths -> depths.initiatorDepth() == 1 && depths.responderResources() == 1);
        assertThat(reply.receiverId()).isEqualTo(request.senderId());
        CmMessage disconnect = messages.get(3);
        assertThat(disconnect.queuePair())
                .isEqualTo((disconnect.senderId() == request.senderId() ? reply : request).queuePair());
    }

    @Test
    void aRepeatedRequestGetsAnMraAndThenTheReplyAndNeverASecondConnection() {
        CmMessage request = request(1, 100, Mtu.MTU_1024);
        CmConnection connection = receive(request);
        receive(request);
        connection.accept(parameters(200), 0);
        receive(request);
        receive(CmMessage.of(CmType.DREQ, 9, 1, connection.id).disconnecting(200));
        receive(request);

        assertThat(sentTypes()).containsExactly(CmType.MRA, CmType.REP, CmType.REP, CmType.DREP);
        assertThat(eventNames()).containsExactly("Requested", "Established", "Disconnected");
    }

    @Test
    void aLostRejectionIsRepeatedWithoutAskingTheProgramAgain() {
        receive(request(1, 100, Mtu.MTU_1024)).reject(new byte[] {9});
        receive(request(1, 100, Mtu.MTU_1024));

        assertThat(sent)
                .hasSize(2)
                .allMatch(message -> message.reason() == RejectReasons.BY_PROGRAM && message.rejectionData()[0] == 9);
        assertThat(events).hasSize(1);
    }

    @Test
    void aRequestThatItsOwnWithdrawalHasOvertakenMakesNoConnection() {
        receive(CmMessage.of(CmType.REJ, 1, 1, 0)
                .rejecting(CmMessage.ABOUT_OTHER, RejectReasons.TIMEOUT, PEER_GUID, new byte[0]));

        assertThat(receive(request(1, 100, Mtu.MTU_1024))).isNull();
        assertThat(events).isEmpty();
    }

    @Test
    void aSecondRequestFromOneQueuePairEndsTheStaleConnection() {
        establish(1, 100);

        receive(request(2, 100, Mtu.MTU_1024));

        assertThat(sent.getLast().reason()).isEqualTo(RejectReasons.STALE_CONNECTION);
        assertThat(eventNames()).endsWith("Disconnected");
        assertThat(receive(request(3, 100, Mtu.MTU_1024))).isNotNull();
    }

    @Test
    void onlyThePeerCanEndAConnectionAndOnlyWithEveryNumberRight() {
        CmConnection connection = establish(1, 100);

        agent.onMessage(
                new Link(Gid.parse("10.77.0.66")),
                CmMessage.of(CmType.DREQ, 9, 1, connection.id)
                        .disconnecting(1001)
                        .bytes(),
                0);
        receive(CmMessage.of(CmType.DREQ, 9, 2, connection.id).disconnecting(1001));
        receive(CmMessage.of(CmType.DREQ, 9, 1, connection.id).disconnecting(1002));
        assertThat(eventNames()).endsWith("Established");

        receive(CmMessage.of(CmType.DREQ, 9, 1, connection.id).disconnecting(1001));
        assertThat(eventNames()).endsWith("Disconnected");
    }

    @Test
    void aRequestThatCannotWorkIsRefusedWithItsReason() {
        receive(request(1, 100, Mtu.MTU_4096));
        agent.onMessage(
                new Link(Gid.parse("10.77.0.66")), request(2, 100, Mtu.MTU_1024).bytes(), 0);
        receive(request(3, 100, Mtu.MTU_1024)
                .between(PEER, SERVICE, OWN, new InetSocketAddress(OWN.toInetAddress(), 1)));
        byte[] forUc = request(4, 100, Mtu.MTU_1024).bytes();
        forUc[24 + 43] |= 2;
        agent.onMessage(link, forUc, 0);

        assertThat(sent)
                .extracting(CmMessage::reason)
                .containsExactly(
                        RejectReasons.MTU, RejectReasons.GID, RejectReasons.NO_LISTENER, RejectReasons.TRANSPORT);
        assertThat(events).isEmpty();
    }

    @Test
    void aFloodOfRequestsHoldsNoMoreThanTheBacklogAndExpires() {
        for (int id = 1; id <= 20_000; id++) receive(request(id, id, Mtu.MTU_1024));

        assertThat(count("cm.connections")).isEqualTo(BACKLOG);
        assertThat(count("cm.refused")).isEqualTo(20_000 - BACKLOG);
        assertThat(events).hasSize(BACKLOG);
        assertThat(agent).extracting("ended", InstanceOfAssertFactories.MAP).hasSizeLessThanOrEqualTo(4096);

        agent.runTimers(ConnectionParameters.ANSWER_NANOS);
        assertThat(count("cm.connections")).isZero();
    }

    @Test
    void damagedMessagesOfEveryTypeNeverThrowAndLeaveNothingBehind() {
        long now = 0;
        long mutations = 0;
        for (int seed = 1; seed <= 3000; seed++) {
            CmConnection call = agent.connect(
                    link,
                    OWN.toInetAddress(),
                    new InetSocketAddress(PEER.toInetAddress(), 1),
                    parameters(7),
                    this::onEvent,
                    now);
            CmConnection answered = receive(request(seed, seed, Mtu.MTU_1024));
            if (seed % 2 == 0) answered.accept(parameters(8), now);
            Set<CmConnection> touched = new LinkedHashSet<>(List.of(call, answered));
            for (CmMessage valid : List.of(
                    request(-seed, seed + 5000, Mtu.MTU_512),
                    CmMessage.of(CmType.MRA, 1, 77, call.id).askingForTime(CmMessage.ABOUT_REQ),
                    CmMessage.of(CmType.REP, 1, 77, call.id).accepting(PEER_GUID, 3, parameters(9000)),
                    CmMessage.of(CmType.RTU, 1, seed, answered.id),
                    CmMessage.of(CmType.DREQ, 1, seed, answered.id).disconnecting(8),
                    CmMessage.of(CmType.DREP, 1, seed, answered.id),
                    CmMessage.of(CmType.REJ, 1, 77, call.id)
                            .rejecting(CmMessage.ABOUT_REQ, RejectReasons.MTU, PEER_GUID, new byte[0]))) {
                CmConnection addressed = agent.onMessage(link, ByteMutator.mutate(valid.bytes(), mutations++), now);
                if (addressed != null) touched.add(addressed);
            }
            for (CmConnection each : touched) {
                if (each.theirs != null)
                    List.of(QueuePairState.RTR, QueuePairState.RTS).forEach(each::attributesFor);
                each.establish();
                each.close(now);
            }
            agent.runTimers(now += ConnectionParameters.DISCONNECT_NANOS);
            assertThat(count("cm.connections")).isZero();
            sent.clear();
        }

        assertThat(List.of(count("cm.malformed"), count("cm.refused"))).allMatch(count -> count > 50);
        assertThat(eventNames()).contains("Requested", "Accepted", "Established", "Rejected", "Disconnected");
    }
}
