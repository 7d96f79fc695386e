package io.verbena.control;

import io.verbena.control.CoordinatorMessage.RecordKey;
import io.verbena.internal.runtime.EventLoop;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The folders that a node watches, and which records it knows to be in them. A coordinator that has restarted cannot say
 * which records have gone meanwhile, so a record counts as gone if it has not come back by the time that its claim would
 * have lapsed. Used on the claim's background loop.
 */
final class WatchedFolders {
    private final Map<RecordKey, ControlPlane.RecordListener> listeners = new LinkedHashMap<>();
    private final Set<RecordKey> present = new LinkedHashSet<>();

    /** The records that were present before the connection was lost, and have not been seen since. */
    private final Set<RecordKey> unconfirmed = new LinkedHashSet<>();

    private final EventLoop.Timer confirmationDeadline;

    WatchedFolders(EventLoop loop) {
        this.confirmationDeadline =
                loop.newTimer(() -> List.copyOf(unconfirmed).forEach(key -> onRecord(key, new byte[0])));
    }

    void add(RecordKey folder, ControlPlane.RecordListener listener) {
        listeners.put(folder, listener);
    }

    Set<RecordKey> watched() {
        return listeners.keySet();
    }

    /** An empty record has gone. */
    void onRecord(RecordKey key, byte[] record) {
        ControlPlane.RecordListener listener = listeners.get(key.folder());
        if (listener == null || key.node() != (int) key.node()) return;
        unconfirmed.remove(key);
        if (record.length > 0) present.add(key);
        else if (!present.remove(key)) return;
        listener.onRecord((int) key.node(), key.name(), record.clone());
    }

    void onDisconnected() {
        confirmationDeadline.stop();
    }

    void onConnected() {
        unconfirmed.addAll(present);
        if (!unconfirmed.isEmpty()) confirmationDeadline.start(ControlPlane.CLAIM_LIFETIME);
    }
}
