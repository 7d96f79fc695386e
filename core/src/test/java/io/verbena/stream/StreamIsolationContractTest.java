package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.InstanceOfAssertFactories.type;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import io.verbena.base.Access;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.pool.BlockPool;
import io.verbena.transport.Lease;
import io.verbena.transport.Secret;
import io.verbena.transport.Testbed;
import io.verbena.verbs.RcQueuePair;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What a stream leaves to others, on every path: room in the pool, rights, and the secret. */
class StreamIsolationContractTest extends StreamContract {
    StreamIsolationContractTest(String path) {
        super(path);
    }

    @Test
    void neitherIdleStreamsNorTakenBlocksFillTheShareThatMessagesArriveIn() throws IOException {
        assumeFalse(hosts.isOnTcp, "Only queue pairs have receive blocks.");
        PolledHost server = hosts.add(
                hosts.newContext(Testbed.options().poolBytes(4 << 20)),
                PolledHost.options().receiveDepth(16));
        server.readsAtOnce = false;
        PolledHost client = hosts.add();
        BlockPool arrivals = InternalAccess.contextState(server.context).arrivals;
        PolledHost.Pair pair = client.connect(server);
        List<Lease> taken = new ArrayList<>();
        for (boolean isTaken = true; isTaken; ) {
            pair.near().send(new byte[8192]);
            bed.until(pair.far().socket::isReadable);
            Lease block = pair.far().socket.tryTake();
            isTaken = block != null && taken.add(block);
        }
        long withTakenBlocks = arrivals.leasedBytes();
        taken.forEach(Lease::close);
        RecordingSocket last;
        do {
            RecordingSocket dialled = client.dial(server, Hello.VERBENA);
            bed.until(() -> dialled.isConnected || dialled.disconnects > 0);
            last = dialled;
        } while (last.isConnected && !last.device().equals("tcp"));

        assertThat(List.of(withTakenBlocks, arrivals.leasedBytes()))
                .allMatch(bytes -> bytes > arrivals.capacity() / 2 && bytes <= arrivals.capacity() / 4 * 3);
    }

    @Test
    void stalledStreamsLeaveTheShareForCopiesToOthers() throws IOException {
        StreamOptions.Builder smallQueues = PolledHost.options().receiveDepth(16);
        PolledHost client = hosts.add(hosts.newContext(Testbed.options().poolBytes(16 << 20)), smallQueues);
        PolledHost server = hosts.add(smallQueues);
        server.readsAtOnce = false;
        BlockPool staging = InternalAccess.contextState(client.context).staging;
        byte[] tooMuch = new byte[16 << 20];
        for (int i = 0; i < 4; i++) client.connect(server).near().send(tooMuch);

        hosts.exchange(client.connect(server), 300_000);

        bed.until(() -> staging.leasedBytes() <= staging.capacity() / 4);
        assertThat(staging.leasedBytes())
                .as("what the stalled streams hold is counted")
                .isPositive();
    }

    @Test
    void aQueuePairLetsItsPeerNeitherReadNorUseAtomics() throws IOException {
        assumeFalse(hosts.isOnTcp, "TCP has no queue pair.");
        StreamEndpointState shared = hosts.add().endpoint.shared;
        assumeFalse(hosts.isOnIwarp(), "There the peer reads the count of receives.");

        VerbsFrameChannel channel =
                shared.queuePairs.take(shared.contextState.adapters.devices().getFirst(), false);
        RcQueuePair pair =
                assertThat(channel).extracting("pair", type(RcQueuePair.class)).actual();

        assertThat(pair.attributes().access()).doesNotContain(Access.REMOTE_READ, Access.REMOTE_ATOMIC);
        channel.close(() -> {});
    }

    @ParameterizedTest
    @EnumSource
    void aClientWithASecretConnectsOnlyToAServerThatProvesIt(Hello hello) throws IOException {
        Secret secret = Secret.of("the secret of this test, which is long enough");
        PolledHost client = hosts.add(hosts.newContext(Testbed.options().secret(secret)), PolledHost.options());
        PolledHost withoutSecret = hosts.add();

        assertThat(client.failToConnect(withoutSecret, hello)).hasMessageContaining("secret");

        assertThat(withoutSecret.accepted).isEmpty();
        if (hello != Hello.VERBENA_OR_NONE) return;
        PolledHost withSecret = hosts.add(hosts.newContext(Testbed.options().secret(secret)), PolledHost.options());
        hosts.exchange(client.connect(withSecret, hello), 100);
    }
}
