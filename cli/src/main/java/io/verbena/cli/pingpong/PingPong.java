package io.verbena.cli.pingpong;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.base.Access;
import io.verbena.base.Gid;
import io.verbena.base.LinkLayer;
import io.verbena.base.Mtu;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.Status;
import io.verbena.cli.pingpong.AddressFormat.PingPongAddress;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.PeerTimeout;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionChannel;
import io.verbena.verbs.CompletionHandler;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.CompletionQueueOptions;
import io.verbena.verbs.ConnectedQueuePair;
import io.verbena.verbs.Destination;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePair;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.UdQueuePair;
import java.time.Duration;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** One end of a ping-pong on the verbs. Closing the device closes every resource that this class creates. */
final class PingPong {
    private static final long PAGE = 4096;
    private static final byte FILLER = 0x7B;

    private final DoubleSummaryStatistics nanosBetweenReceives = new DoubleSummaryStatistics();
    private final CompletionHandler handler = this::onCompletion;
    private final PingPongFlags flags;
    private final PeerTimeout timeout;
    private final long size;
    /** A datagram's payload follows its network header. */
    private final long headerBytes;

    private final Region outgoing;
    private final Region incoming;
    private final @Nullable CompletionChannel channel;
    private final CompletionQueue completions;
    private final QueuePair queuePair;
    private @Nullable Destination destination;
    private int sent;
    private int sendsEnded;
    private int received;
    private long lastTimestamp;
    private long finishedAt;

    PingPong(PingPongFlags flags, PeerTimeout timeout, Device device, LocalPath path, int partitionKeyIndex) {
        this.flags = flags;
        this.timeout = timeout;
        size = flags.size();
        headerBytes = flags.type == QueuePairType.UD ? UdQueuePair.HEADER_BYTES : 0;
        if (headerBytes > 0 && size > path.port().mtu().bytes()) {
            throw new CommandFailure("A datagram holds at most the port's MTU of %d bytes. Lower --size."
                    .formatted(path.port().mtu().bytes()));
        }
        ProtectionDomain domain = device.newDomain();
        outgoing = domain.allocate(Math.max(1, size));
        incoming = domain.allocate(Math.max(1, headerBytes + size), Access.LOCAL_WRITE);
        outgoing.segment().fill(FILLER);
        incoming.segment().fill(FILLER);
        // As rdma-core's --chk expects, the first byte of each page is sent as zero.
        for (long page = 0; flags.check && page < size; page += PAGE)
            outgoing.segment().set(JAVA_BYTE, page, (byte) 0);

        channel = flags.events ? device.newCompletionChannel() : null;
        completions = device.newCompletionQueue(
                flags.receiveDepth + 1,
                CompletionQueueOptions.builder()
                        .channel(channel)
                        .timestamps(flags.timestamps)
                        .build());
        QueuePairOptions options = QueuePairOptions.builder()
                .path(path)
                .partitionKeyIndex(partitionKeyIndex)
                .sendDepth(1)
                .receiveDepth(flags.receiveDepth)
                .serviceLevel(flags.serviceLevel)
                .build();
        queuePair = switch (flags.type) {
            case RC -> domain.newRcQueuePair(completions, options);
            case UC -> domain.newUcQueuePair(completions, options);
            case UD -> domain.newUdQueuePair(completions, options);
        };
        queuePair.initialize();
        postReceives();
        if (channel != null) completions.arm();
    }

    /**
     * Returns the address to send to the peer. On InfiniBand the GID is left out unless -g was given: a GID makes
     * rdma-core add a global header, which it can do only if it was started with a GID index too.
     */
    PingPongAddress localAddress() {
        QueuePairAddress own = queuePair.address();
        boolean byLid = own.linkLayer() == LinkLayer.INFINIBAND && !flags.path.namesGid();
        return new PingPongAddress(own.lid(), own.number(), own.psn(), byLid ? Gid.ZERO : own.gid());
    }

    /**
     * Makes each state transition by hand, because the peer's address is in another program's format. Two programs on
     * Verbena would swap {@code address().toBytes()} and call {@code connect}.
     */
    void connect(PingPongAddress remote) {
        QueuePairAddress own = queuePair.address();
        if (remote.gid().equals(Gid.ZERO) && own.linkLayer() != LinkLayer.INFINIBAND) {
            throw new CommandFailure("The peer sent no GID, which it needs here. Start it with -g and a GID index.");
        }
        QueuePairAddress peer = own.toBuilder()
                .lid(remote.lid())
                .gid(remote.gid())
                .number(remote.queuePair())
                .build();
        if (queuePair instanceof UdQueuePair datagrams) {
            datagrams.activate();
            destination = datagrams.newDestination(peer);
            return;
        }
        boolean isReversed = flags.exchange == AddressFormat.SIDEWAY;
        QueuePairAttributes.Builder receiving = QueuePairAttributes.builder()
                .route(queuePair.routeTo(peer))
                .pathMtu(Mtu.of(flags.mtu))
                .destinationQueuePair(peer.number())
                .receivePsn(isReversed ? own.psn() : remote.psn());
        QueuePairAttributes.Builder sending =
                QueuePairAttributes.builder().sendPsn(isReversed ? remote.psn() : own.psn());
        if (queuePair instanceof RcQueuePair) {
            QueuePairOptions defaults = queuePair.options();
            receiving.responderReadDepth(1).minRnrTimer(defaults.minRnrTimer());
            sending.requesterReadDepth(1)
                    .timeout(defaults.timeout())
                    .retryCount(defaults.retryCount())
                    .rnrRetryCount(defaults.rnrRetryCount());
        }
        queuePair.modify(QueuePairState.RTR, receiving.build());
        queuePair.modify(QueuePairState.RTS, sending.build());
    }

    /** Runs every round trip, and returns the nanoseconds until the last message arrived. */
    long run() throws InterruptedException {
        long start = System.nanoTime();
        while (received < flags.iterations || sendsEnded < flags.iterations) {
            boolean isOurTurn = flags.isClient() ? sent <= received : sent < received;
            if (isOurTurn && sent == sendsEnded && sent < flags.iterations) send();
            awaitCompletions();
        }
        return finishedAt - start;
    }

    private void send() {
        boolean posted = switch (queuePair) {
            case ConnectedQueuePair connected -> connected.trySend(sent, outgoing, 0, size);
            case UdQueuePair datagrams
            when destination != null -> datagrams.trySend(sent, outgoing, 0, size, destination);
            default -> false;
        };
        if (!posted) throw new IllegalStateException("The send queue has no room for its only request");
        sent++;
    }

    private void postReceives() {
        while (queuePair.receiveRoom() > 0) queuePair.tryReceive(0, incoming, 0, headerBytes + size);
    }

    private void awaitCompletions() throws InterruptedException {
        long deadline = System.nanoTime() + timeout.duration().toNanos();
        while (completions.poll(handler, 2) == 0) {
            long left = deadline - System.nanoTime();
            if (left <= 0) throw timedOut();
            // Arming ignores completions that are already queued, so the loop polls again after arming.
            if (channel != null && channel.await(Duration.ofNanos(left)) != null) completions.arm();
        }
    }

    private void onCompletion(Completion completion) {
        if (!completion.isSuccess() && !isPeerLeaving(completion)) throw failed(completion);
        if (!completion.isReceive()) sendsEnded++;
        if (!completion.isReceive() || !completion.isSuccess()) return;
        if (flags.timestamps && received > 0)
            nanosBetweenReceives.accept(completions.nanosBetween(lastTimestamp, completion.timestamp()));
        lastTimestamp = completion.timestamp();
        if (++received == flags.iterations) finishedAt = System.nanoTime();
        postReceives();
    }

    /** There is no closing handshake, so a peer that has every message may exit before it acknowledges the last. */
    private boolean isPeerLeaving(Completion failure) {
        return received >= flags.iterations
                && sent == flags.iterations
                && (failure.status() == Status.RETRY_EXC_ERR || failure.status() == Status.WR_FLUSH_ERR);
    }

    private CommandFailure failed(Completion completion) {
        return new CommandFailure("After %d round trips, %s. %s%nBoth ends need the same --size, --mtu and --iters."
                .formatted(received, completion, completion.explanation()));
    }

    private CommandFailure timedOut() {
        return new CommandFailure(
                "After %d round trips, nothing came for %s. Check that the peer runs, with the same --type, --size and --iters. %s"
                        .formatted(received, timeout, PeerTimeout.REMEDY));
    }

    DoubleSummaryStatistics nanosBetweenReceives() {
        return nanosBetweenReceives;
    }

    List<Long> invalidPages() {
        return LongStream.range(0, flags.check ? Math.ceilDiv(size, PAGE) : 0)
                .filter(page -> incoming.segment().get(JAVA_BYTE, headerBytes + page * PAGE) != 0)
                .boxed()
                .toList();
    }
}
