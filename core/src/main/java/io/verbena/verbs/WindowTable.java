package io.verbena.verbs;

import io.verbena.internal.util.LongMap;
import io.verbena.provider.spi.WindowHandle;
import java.util.List;
import java.util.function.Predicate;

/**
 * A device's memory windows, and what each is bound to. A NIC refuses to deregister a region, or to destroy a queue pair,
 * while a window is bound to it. Thread-safe.
 */
final class WindowTable {
    private final LongMap<MemoryWindow> byIndex = new LongMap<>();

    void add(MemoryWindow window) {
        byIndex.add(WindowHandle.indexOf(window.key), window);
    }

    synchronized void remove(MemoryWindow window) {
        unbind(window);
        byIndex.remove(WindowHandle.indexOf(window.key));
    }

    synchronized void bind(MemoryWindow window, QueuePair pair, Region region, long address, long size) {
        unbind(window);
        window.isBound = true;
        window.key = window.nextKey();
        window.address = address;
        window.size = size;
        window.region = region;
        window.pair = pair;
        region.boundWindows++;
        pair.boundWindows++;
    }

    /** Returns whether this queue pair has bound the window, and has posted no invalidation since. */
    synchronized boolean isBoundBy(MemoryWindow window, QueuePair pair) {
        return window.isBound && pair.equals(window.pair);
    }

    private void unbind(MemoryWindow window) {
        window.isBound = false;
        Region region = window.region;
        QueuePair pair = window.pair;
        if (region == null || pair == null) return;
        region.boundWindows--;
        pair.boundWindows--;
        window.region = null;
        window.pair = null;
    }

    synchronized void onInvalidated(int key) {
        MemoryWindow window = byIndex.get(WindowHandle.indexOf(key));
        if (window != null && window.key == key) unbind(window);
    }

    synchronized List<MemoryWindow> boundTo(Region region) {
        return region.boundWindows == 0 ? List.of() : matching(window -> region.equals(window.region));
    }

    synchronized List<MemoryWindow> boundTo(QueuePair pair) {
        return pair.boundWindows == 0 ? List.of() : matching(window -> pair.equals(window.pair));
    }

    List<MemoryWindow> all() {
        return byIndex.values();
    }

    private List<MemoryWindow> matching(Predicate<MemoryWindow> filter) {
        return all().stream().filter(filter).toList();
    }
}
