package io.verbena.memory;

import io.verbena.base.Access;
import io.verbena.base.Limit;
import io.verbena.base.Mtu;
import io.verbena.verbs.CompletionChannel;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.CompletionQueueOptions;
import io.verbena.verbs.Device;
import io.verbena.verbs.Region;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;

/**
 * The completion queues and receive buffers that a server's {@link AcceptedLane}s share. They exist only while lanes do.
 * Used on the background loop.
 */
final class AcceptedLaneQueues {
    private static final int MAX_LANES_PER_GROUP = 512;

    /** A queue pair has one SEND and one receive, and its predecessor's may still be in the queue. */
    private static final int COMPLETIONS_PER_LANE = 4;

    private final NodeResources resources;
    final List<Group> groups = new ArrayList<>();

    AcceptedLaneQueues(NodeResources resources) {
        this.resources = resources;
    }

    /** Returns a group with room for one more lane, which must {@link Group#leave} it. */
    Group join() {
        Group group = groups.stream().filter(Group::hasRoom).findFirst().orElseGet(Group::new);
        if (group.lanes++ == 0) groups.add(group);
        return group;
    }

    /** What up to {@link #MAX_LANES_PER_GROUP} lanes share. */
    final class Group {
        /** The confirmations of all lanes land here, and nobody reads them. */
        final Region scratch;

        final CompletionQueue completions;
        private final CompletionChannel channel;
        private final int maxLanes;
        private int lanes;

        private Group() {
            Device device = resources.adapter.device;
            maxLanes = Math.clamp(
                    device.limit(Limit.COMPLETION_QUEUE_CAPACITY) / COMPLETIONS_PER_LANE, 1, MAX_LANES_PER_GROUP);
            Deque<Runnable> undo = new ArrayDeque<>();
            try {
                long bytes = Math.min(Mtu.MTU_4096.bytes(), device.limit(Limit.MESSAGE_BYTES));
                scratch = resources.adapter.pin(() -> resources.domain.allocate(bytes, Access.LOCAL_WRITE));
                undo.push(scratch::close);
                channel = device.newCompletionChannel();
                undo.push(channel::close);
                completions = device.newCompletionQueue(
                        maxLanes * COMPLETIONS_PER_LANE,
                        CompletionQueueOptions.builder().channel(channel).build());
            } catch (RuntimeException failure) {
                undo.forEach(Runnable::run);
                throw failure;
            }
        }

        private boolean hasRoom() {
            return lanes < maxLanes;
        }

        /**
         * Makes room in the queue. A completion tells the server nothing, because a requester whose connection fails asks
         * for a new one. Arming the queue tells a software device that nobody is about to poll, so that its own thread
         * serves the other lanes without delay.
         */
        void discardCompletions() {
            CompletionQueue fired;
            do fired = channel.poll();
            while (fired != null);
            var _ = completions.poll(_ -> {}, completions.capacity());
            completions.arm();
        }

        void leave() {
            if (--lanes > 0) return;
            groups.remove(this);
            completions.close();
            channel.close();
            scratch.close();
        }
    }
}
