package io.verbena.bench;

import io.verbena.base.Access;
import io.verbena.base.Opcode;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionHandler;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;

/**
 * Prints the microseconds per large message for two rendezvous protocols on the raw verbs. Pulling is announce, READ,
 * done. Pushing is announce, grant, WRITE, complete, done. The grant carries a key for that message only, which is
 * revoked before the buffer is reused, because a late WRITE could otherwise still land there.
 */
public final class PullVersusPushBenchmark {
    private static final int BATCH = 100;

    private final CompletionQueue completions;
    private final RcQueuePair pair;
    private final Region memory;
    private final CompletionHandler counter = this::count;
    private int signals;
    private int transfers;
    private int grantedKey;

    private PullVersusPushBenchmark(Device device, int size) {
        ProtectionDomain domain = device.newDomain();
        completions = device.newCompletionQueue(256);
        pair = domain.newRcQueuePair(completions, QueuePairOptions.defaults());
        memory = domain.allocate(size, Access.LOCAL_WRITE, Access.REMOTE_READ);
        pair.initialize();
        for (int i = 0; i < 4; i++) pair.tryReceive(0, memory, 0, 0);
    }

    public static void main(String[] arguments) {
        int size = Integer.parseInt(arguments[2]);
        boolean pulls = arguments[3].equals("pull");
        var sender = new PullVersusPushBenchmark(Device.open(arguments[1]), size);
        var receiver = new PullVersusPushBenchmark(Device.open(arguments[1]), size);
        sender.pair.connect(receiver.pair.address());
        receiver.pair.connect(sender.pair.address());
        RemoteRegion source = sender.memory.remote();
        RemoteRegion target = receiver.memory.remote();
        BenchmarkTimer.startPeerThread(() -> {
            while (true) receiver.receive(pulls, source);
        });
        double nanos = BenchmarkTimer.nanosPerOperation(Double.parseDouble(arguments[0]), BATCH, count -> {
            for (int i = 0; i < count; i++) sender.send(pulls, target);
        });
        System.out.println(nanos / 1000);
    }

    private void send(boolean pulls, RemoteRegion buffer) {
        signal();
        awaitSignal();
        if (pulls) return;
        RemoteRegion target = RemoteRegion.of(buffer.address(), buffer.size(), grantedKey);
        pair.tryWrite(0, memory, 0, memory.size(), target, 0, SendFlags.UNSIGNALED);
        signal();
        awaitSignal();
    }

    private void receive(boolean pulls, RemoteRegion source) {
        awaitSignal();
        if (pulls) {
            pair.tryRead(0, memory, 0, memory.size(), source, 0);
            while (transfers == 0) completions.poll(counter, 16);
            transfers--;
        } else {
            try (Region exposed =
                    memory.domain().register(memory, 0, memory.size(), Access.LOCAL_WRITE, Access.REMOTE_WRITE)) {
                pair.trySendWithImmediate(0, memory, 0, 0, exposed.remote().key(), SendFlags.SIGNALED);
                awaitSignal();
            }
        }
        signal();
    }

    private void signal() {
        pair.trySend(0, memory, 0, 0);
    }

    private void awaitSignal() {
        while (signals == 0) completions.poll(counter, 16);
        signals--;
        pair.tryReceive(0, memory, 0, 0);
    }

    private void count(Completion completion) {
        completion.checkSuccess();
        if (completion.hasImmediate()) grantedKey = completion.immediate();
        if (completion.isReceive()) signals++;
        else if (completion.opcode() == Opcode.READ) transfers++;
    }
}
