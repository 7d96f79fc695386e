package io.verbena.conformance;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Opcode;
import io.verbena.base.Poller;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import io.verbena.transport.Testbed;
import io.verbena.verbs.ConnectOptions;
import io.verbena.verbs.Connection;
import io.verbena.verbs.Connection.State;
import io.verbena.verbs.ConnectionListener;
import io.verbena.verbs.ConnectionManager;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The connection manager means the same on every device. One thread drives both ends, and sleeps in a poller between polls. */
@ParameterizedClass
@MethodSource("providers")
class ConnectionManagerTest {
    private static final QueuePairOptions DEFAULTS = QueuePairOptions.defaults();
    private static final ConnectOptions PATIENT =
            ConnectOptions.builder().timeout(Host.PATIENCE).build();

    @Parameter
    Provider provider;

    private Host near;
    private Host far;
    private ConnectionManager caller;
    private ConnectionManager callee;
    private ConnectionListener listener;
    private Poller poller;
    private final Deque<Connection> requests = new ArrayDeque<>();

    private record Ends(Connection near, Connection far) {}

    /** The two that are left out differ from the others only in the data path. */
    static List<Provider> providers() {
        return Provider.chosen().stream()
                .filter(each -> each != Provider.UDP_PORTABLE && each != Provider.SHM_WITH_USER_MEMORY)
                .toList();
    }

    @BeforeEach
    void listen() {
        Supplier<Device> network = provider.newNetwork();
        far = Host.on(
                provider == Provider.UDP ? Device.open("udp:" + Testbed.privateLoopbackAddress(9)) : network.get());
        near = Host.on(network.get());
        caller = near.device.newConnectionManager();
        callee = far.device.newConnectionManager();
        listener = callee.listen(new InetSocketAddress(addressOf(far), 0));
        poller = near.device.newPoller();
        caller.join(poller);
        callee.join(poller);
    }

    private InetAddress addressOf(Host host) {
        return provider == Provider.SHM
                ? InetAddress.getLoopbackAddress()
                : host.device.defaultPath().gid().gid().toInetAddress();
    }

    @AfterEach
    void close() {
        poller.close();
        near.device.close();
        far.device.close();
    }

    private void until(BooleanSupplier condition) throws InterruptedException {
        long deadline = poller.nanoTime() + Host.PATIENCE.toNanos();
        while (!condition.getAsBoolean()) {
            Connection news = callee.poll();
            if (news != null && news.state() == State.REQUESTED) requests.add(news);
            if (news == null && caller.poll() == null && !condition.getAsBoolean())
                assertThat(poller.awaitNanos(deadline - poller.nanoTime()))
                        .as("the condition held in time")
                        .isTrue();
        }
    }

    private Connection nextRequest() throws InterruptedException {
        until(() -> !requests.isEmpty());
        return requests.remove();
    }

    private Ends connect(QueuePairOptions nearOptions, QueuePairOptions farOptions) throws InterruptedException {
        Connection call = caller.connect(near.rc(nearOptions), listener.address(), PATIENT);
        return established(call, nextRequest().accept(far.rc(farOptions), PATIENT));
    }

    private Ends established(Connection call, Connection accepted) throws InterruptedException {
        until(() -> call.state() != State.CONNECTING && accepted.state() != State.CONNECTING);
        return new Ends(call.awaitEstablished(), accepted.awaitEstablished());
    }

    private RdmaException failureOf(Connection connection) throws InterruptedException {
        until(() -> connection.state() == State.FAILED);
        assertThatThrownBy(connection::awaitEstablished)
                .hasMessage(connection.failure().orElseThrow().getMessage());
        return connection.failure().orElseThrow();
    }

    @Test
    void privateDataGoesBothWaysAndTheQueuePairsAreOrdinary() throws InterruptedException {
        byte[] question = near.fill(0, 56, 1);
        byte[] answer = far.fill(0, 196, 2);
        RcQueuePair farPair = far.rc(DEFAULTS);
        farPair.initialize();
        farPair.tryReceive(1, far.memory, 100_000, 5000);

        Connection call = caller.connect(
                near.rc(DEFAULTS),
                listener.address(),
                PATIENT.toBuilder().privateData(question).build());
        Connection request = nextRequest();
        assertThat(request.privateData()).isEqualTo(question);
        established(
                call,
                request.accept(farPair, PATIENT.toBuilder().privateData(answer).build()));

        assertThat(call.privateData()).isEqualTo(answer);
        assertThat(List.of(call.remoteAddress(), request.localAddress())).containsOnly(listener.address());
        assertThat(request.remoteAddress()).isEqualTo(call.localAddress());
        assertThat(call.localAddress().getAddress()).isEqualTo(addressOf(near));
        byte[] sent = near.fill(1000, 5000, 3);
        call.queuePair().trySend(2, near.memory, 1000, 5000);
        near.expect(2, Opcode.SEND);
        far.expect(1, Opcode.RECEIVE);
        assertThat(far.bytes(100_000, 5000)).isEqualTo(sent);
        farPair.tryRead(3, far.memory, 200_000, 5000, near.memory.remote(), 1000);
        far.expect(3, Opcode.READ);
        assertThat(far.bytes(200_000, 5000)).isEqualTo(sent);
    }

    @Test
    void shortPrivateDataIsPaddedAndLongIsRefusedBeforeAnythingHappens() throws InterruptedException {
        RcQueuePair pair = near.rc(DEFAULTS);
        assertThatIllegalArgumentException()
                .isThrownBy(
                        () -> caller.connect(pair, listener.address(), ConnectOptions.withPrivateData(new byte[57])))
                .withMessageContaining("at most 56");

        Connection call = caller.connect(
                pair,
                listener.address(),
                PATIENT.toBuilder().privateData(new byte[] {7}).build());
        Connection request = nextRequest();
        RcQueuePair farPair = far.rc(DEFAULTS);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> request.accept(farPair, ConnectOptions.withPrivateData(new byte[197])))
                .withMessageContaining("at most 196");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> request.reject(new byte[149]))
                .withMessageContaining("at most 148");
        established(call, request.accept(farPair, PATIENT));

        assertThat(request.privateData()).isEqualTo(Arrays.copyOf(new byte[] {7}, 56));
        assertThat(call.privateData()).isEqualTo(new byte[196]);
    }

    @Test
    void readDepthsAndRetriesAreNegotiated() throws InterruptedException {
        Ends ends = connect(
                DEFAULTS.toBuilder()
                        .readDepth(9)
                        .retryCount(5)
                        .rnrRetryCount(3)
                        .timeout(18)
                        .build(),
                DEFAULTS.toBuilder()
                        .readDepth(4)
                        .retryCount(1)
                        .rnrRetryCount(6)
                        .timeout(10)
                        .build());

        QueuePairAttributes atCaller = ends.near.queuePair().attributes();
        QueuePairAttributes atListener = ends.far.queuePair().attributes();
        assertThat(List.of(atCaller, atListener)).allSatisfy(attributes -> {
            assertThat(List.of(attributes.requesterReadDepth(), attributes.responderReadDepth()))
                    .containsOnly(4);
            assertThat(attributes.retryCount()).isEqualTo(5);
            assertThat(attributes.timeout()).isEqualTo(18);
            assertThat(attributes.minRnrTimer()).isEqualTo(DEFAULTS.minRnrTimer());
        });
        assertThat(List.of(atCaller.rnrRetryCount(), atListener.rnrRetryCount()))
                .containsExactly(6, 3);
        assertThat(atCaller.pathMtu()).isEqualTo(atListener.pathMtu());
    }

    @Test
    void aRejectionCarriesItsReasonAndLeavesThePairReadyForAnotherAttempt() throws InterruptedException {
        RcQueuePair pair = near.rc(DEFAULTS);
        Connection first = caller.connect(pair, listener.address(), PATIENT);
        nextRequest().reject("come back with a ticket");

        assertThat(failureOf(first))
                .hasMessageContaining("rejected the connection: \"come back with a ticket\"")
                .returns(RdmaException.Kind.REFUSED, RdmaException::kind);
        assertThat(first.privateData()).hasSize(148).startsWith("come back".getBytes(UTF_8));
        Connection second = caller.connect(pair, listener.address(), PATIENT);
        established(second, nextRequest().accept(far.rc(DEFAULTS), PATIENT));
    }

    @Test
    void aReasonIsCutToFitAndCannotForgeALineOfALog() throws InterruptedException {
        Connection longReason = caller.connect(near.rc(DEFAULTS), listener.address(), PATIENT);
        nextRequest().reject("x" + "é".repeat(100));
        Connection twoLines = caller.connect(near.rc(DEFAULTS), listener.address(), PATIENT);
        nextRequest().reject("one\nSEVERE: two");

        assertThat(failureOf(longReason)).hasMessageEndingWith("\"x" + "é".repeat(73) + "\".");
        assertThat(failureOf(twoLines)).hasMessageNotContaining("SEVERE");
    }

    @Test
    void aPortOnWhichNobodyListensSaysSo() throws InterruptedException {
        listener.close();

        assertThat(failureOf(caller.connect(near.rc(DEFAULTS), listener.address(), PATIENT)))
                .hasMessageStartingWith("Nobody listens at ")
                .returns(RdmaException.Kind.UNAVAILABLE, RdmaException::kind);
    }

    @Test
    void aPortIsHeldByOneListenerUntilItCloses() {
        assertThatThrownBy(() -> callee.listen(listener.address()))
                .isInstanceOf(RdmaException.class)
                .hasMessageContaining("in use");
        assertThatThrownBy(() -> callee.listen(new InetSocketAddress("192.0.2.1", 7000)))
                .isInstanceOf(RdmaException.class)
                .hasMessageContaining("Cannot listen on 192.0.2.1:7000");

        listener.close();

        assertThat(callee.listen(listener.address()).address()).isEqualTo(listener.address());
        assertThatIllegalStateException().isThrownBy(() -> listener.await(Duration.ZERO));
    }

    @Test
    void aListenerOnTheWildcardTakesCallersAtTheDevicesAddress() throws InterruptedException {
        var address = new InetSocketAddress(
                addressOf(far),
                callee.listen(new InetSocketAddress(0)).address().getPort());

        Connection call = caller.connect(near.rc(DEFAULTS), address, PATIENT);

        assertThat(established(call, nextRequest().accept(far.rc(DEFAULTS), PATIENT))
                        .far
                        .localAddress())
                .isEqualTo(address);
    }

    @Test
    void aCallerGivesUpAtItsTimeoutAndALateAcceptFails() throws InterruptedException {
        Connection call = caller.connect(
                near.rc(DEFAULTS),
                listener.address(),
                ConnectOptions.builder()
                        .timeout(Testbed.SHORT_TIMEOUT.multipliedBy(2))
                        .build());
        Connection request = nextRequest();

        assertThat(failureOf(call))
                .hasMessageContaining("did not answer within 4 s")
                .returns(RdmaException.Kind.TIMED_OUT, RdmaException::kind);
        assertThat(failureOf(request.accept(far.rc(DEFAULTS), PATIENT)))
                .hasMessageContaining(":" + request.remoteAddress().getPort());
    }

    @ParameterizedTest
    @ValueSource(strings = {"caller", "listener", "both", "close", "queue pair"})
    void eachEndHearsOfADisconnectionAndItsRequestsAreFlushed(String who) throws InterruptedException {
        Ends ends = connect(DEFAULTS, DEFAULTS);
        ends.far.queuePair().tryReceive(1, far.memory, 0, 8);

        switch (who) {
            case "caller" -> ends.near.disconnect();
            case "listener" -> ends.far.disconnect();
            case "both" -> List.of(ends.near, ends.far).forEach(Connection::disconnect);
            case "close" -> ends.near.close();
            default -> ends.near.queuePair().close();
        }

        until(() -> ends.near.state() == State.DISCONNECTED && ends.far.state() == State.DISCONNECTED);
        far.expect(1, Status.WR_FLUSH_ERR);
        assertThat(ends.far.failure()).isEmpty();
        assertThat(ends.far.awaitDisconnected(Duration.ZERO)).isTrue();
    }

    @Test
    void callersBeyondTheBacklogAreRefusedUntilThereIsRoom() throws InterruptedException {
        InetSocketAddress address =
                callee.listen(new InetSocketAddress(addressOf(far), 0), 2).address();
        Connection first = caller.connect(near.rc(DEFAULTS), address, PATIENT);
        Connection waiting = nextRequest();
        var _ = caller.connect(near.rc(DEFAULTS), address, PATIENT);
        var _ = nextRequest();

        assertThat(failureOf(caller.connect(near.rc(DEFAULTS), address, PATIENT)))
                .hasMessageFindingMatch("no room|backlog is full");

        established(first, waiting.accept(far.rc(DEFAULTS), PATIENT));
        Connection later = caller.connect(near.rc(DEFAULTS), address, PATIENT);
        established(later, nextRequest().accept(far.rc(DEFAULTS), PATIENT));
    }

    @Test
    void misuseIsNamed() throws InterruptedException {
        Ends ends = connect(DEFAULTS, DEFAULTS);

        assertThatIllegalStateException()
                .isThrownBy(() -> caller.connect(ends.near.queuePair(), listener.address()))
                .withMessageContaining("has a connection already");
        assertThatIllegalStateException()
                .isThrownBy(() -> ends.far.reject("too late"))
                .withMessageContaining("only once");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> caller.connect(far.rc(DEFAULTS), listener.address()))
                .withMessageContaining("another open device");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> caller.connect(near.rc(DEFAULTS), InetSocketAddress.createUnresolved("nowhere", 1)))
                .withMessageContaining("'nowhere' is unknown");
        caller.close();
        assertThatIllegalStateException().isThrownBy(caller::poll).withMessageContaining("closed");
        assertThat(ends.near.queuePair().state()).isEqualTo(QueuePairState.ERROR);
        assertThat(ends.far.awaitDisconnected(Host.PATIENCE)).isTrue();
    }
}
