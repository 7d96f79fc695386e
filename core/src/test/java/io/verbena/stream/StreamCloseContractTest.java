package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import io.verbena.transport.ConnectionState;
import io.verbena.transport.Lease;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Closing delivers what was written, or says that it could not. */
class StreamCloseContractTest extends StreamContract {
    StreamCloseContractTest(String path) {
        super(path);
    }

    @Test
    void abortingAnEndpointResetsWhatIsStillOpen() throws IOException {
        PolledHost client = hosts.add();
        PolledHost.Pair pair = client.connect(hosts.add());

        client.stopPolling.run();
        client.endpoint.abort();
        bed.until(pair.far()::isOver);

        assertThat(pair.far().readFailure).isNotNull();
    }

    @Test
    void closingAnEndpointDeliversWhatItsOpenStreamsHaveTaken() throws IOException {
        int size = hosts.isOnTcp ? 20_000 : 300_000; // The peer is not polled, so its system must hold all of it.
        PolledHost client = hosts.add();
        PolledHost.Pair idle = client.connect(hosts.add());
        PolledHost.Pair busy = client.connect(hosts.add());
        busy.near().send(RecordingSocket.bytes(11, size));

        client.stopPolling.run();
        client.endpoint.close();
        bed.until(() -> idle.far().isOver() && busy.far().isOver());

        assertThat(List.of(idle, busy)).allMatch(pair -> pair.far().hasSeenEnd && pair.near().disconnects == 1);
        assertThat(busy.far().received.toByteArray()).isEqualTo(RecordingSocket.bytes(11, size));
    }

    @Test
    void oneThreadClosesBothEndpointsInTurnAfterBothHaveWritten() throws IOException {
        PolledHost client = hosts.add();
        PolledHost server = hosts.add();
        PolledHost.Pair pair = client.connect(server);
        pair.near().send(new byte[5000]);
        pair.far().send(new byte[5000]);

        client.stopPolling.run();
        client.endpoint.close();
        server.stopPolling.run();
        server.endpoint.close();

        assertThat(List.of(pair.near(), pair.far()))
                .allMatch(end -> end.socket.closeFailure().isEmpty());
    }

    /** Returns a client that has connected, and whose confirmation the server has not read. */
    private RecordingSocket connectAhead(PolledHost client, PolledHost server) throws IOException {
        assumeFalse(hosts.isOnTcp, "On TCP nothing is confirmed before the server has finished its handshake.");
        server.stopPolling.run();
        RecordingSocket near = client.dial(server, Hello.VERBENA);
        Runnable stopPolling =
                bed.keepPolling(() -> near.isConnected ? 0 : server.endpoint.poll(), server.endpoint::join);
        bed.until(() -> near.isConnected);
        stopPolling.run();
        assertThat(server.accepted).isEmpty();
        return near;
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aStreamThatArrivedWholeDuringItsHandshakeOutlivesTheListenerOrIsReported(boolean polls) throws IOException {
        PolledHost server = hosts.add();
        PolledHost client = hosts.add();
        RecordingSocket near = connectAhead(client, server);
        near.send(RecordingSocket.bytes(12, 20_000)).then(StreamSocket::close);
        bed.until(() -> near.disconnects == 1);
        assertThat(near.socket.closeFailure()).isEmpty();

        server.listener.close();

        if (!polls) {
            assertThatThrownBy(server.endpoint::close).hasMessageContaining("may have lost bytes");
            return;
        }
        server.endpoint.poll();
        assertThat(server.accepted.getFirst().received.toByteArray()).isEqualTo(RecordingSocket.bytes(12, 20_000));
        assertThat(server.accepted.getFirst().hasSeenEnd).isTrue();
        server.endpoint.close();
    }

    @Test
    void bytesThatArrivedDuringAHandshakeWhichThenFailsAreReported() throws IOException {
        PolledHost server = hosts.add();
        RecordingSocket near = connectAhead(hosts.add(), server);
        near.send(new byte[5]).then(StreamSocket::close);
        bed.until(() -> near.disconnects == 1);
        StreamEndpointState shared = server.endpoint.shared;
        bed.until(() -> shared.queuePairs.queues.pollQueues(true) > 0);

        shared.sockets.iterator().next().end(new SocketTimeoutException("The confirmation is late."));

        assertThatThrownBy(server.endpoint::close).hasMessageContaining("before the end of its handshake");
    }

    @Test
    void aClientLearnsThatTheBytesWhichArrivedDuringItsHandshakeWereDropped() throws IOException {
        PolledHost server = hosts.add();
        PolledHost client = hosts.add();
        client.readsAtOnce = false; // A read that throws would leave nothing for the close to report.
        RecordingSocket near = connectAhead(client, server);
        try (Lease lease = client.context.lease(5000)) {
            assertThat(near.socket.write(lease, 0, 5000)).isEqualTo(5000);
        }
        bed.until(() -> near.socket.bytesReleased() == 5000);

        server.listener.close();

        bed.until(() -> near.disconnects == 1);
        assertThat(near.socket.closeFailure()).isPresent();
    }

    @Test
    void aPeerThatEndsItsOutputAndThenDropsUnreadBytesIsAFailureOfTheWriter() throws IOException {
        PolledHost.Pair pair = withIdleReader();
        pair.far().then(StreamSocket::shutdownOutput);
        pair.near().send(new byte[5000]);
        bed.until(() -> pair.near().hasSeenEnd && pair.far().socket.available() > 0);

        pair.far().socket.abort();
        bed.until(() -> pair.near().disconnects == 1);

        assertThat(pair.near().socket.closeFailure()).isPresent();
    }

    @Test
    void aPeerThatAnswersAndClosesHasLostNothing() throws IOException {
        PolledHost.Pair pair = hosts.add().connect(hosts.add());
        pair.far().then(StreamSocket::shutdownOutput);
        pair.near().send(new byte[5]);
        bed.until(() -> pair.far().received.size() == 5);

        pair.far().socket.close();
        bed.until(() -> pair.near().disconnects == 1);

        assertThat(pair.near().socket.state()).isEqualTo(ConnectionState.CLOSED);
    }
}
