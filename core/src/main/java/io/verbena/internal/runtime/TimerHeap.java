package io.verbena.internal.runtime;

import io.verbena.internal.runtime.EventLoop.Timer;
import java.util.ArrayList;
import java.util.List;

/** The running timers, as a binary min-heap. Each timer knows its index, so that removing it takes logarithmic time. */
final class TimerHeap {
    static final int ABSENT = -1;

    private final List<Timer> heap = new ArrayList<>();

    int size() {
        return heap.size();
    }

    Timer first() {
        return heap.getFirst();
    }

    void add(Timer timer) {
        heap.add(timer);
        siftUp(timer, heap.size() - 1);
    }

    void remove(Timer timer) {
        int gap = timer.heapIndex;
        timer.heapIndex = ABSENT;
        Timer last = heap.removeLast();
        if (gap == heap.size()) return;
        siftDown(last, gap);
        if (last.heapIndex == gap) siftUp(last, gap);
    }

    private void siftUp(Timer timer, int index) {
        while (index > 0) {
            int parent = (index - 1) / 2;
            if (!timer.isBefore(heap.get(parent))) break;
            place(heap.get(parent), index);
            index = parent;
        }
        place(timer, index);
    }

    private void siftDown(Timer timer, int index) {
        for (int child = 2 * index + 1; child < heap.size(); child = 2 * index + 1) {
            if (child + 1 < heap.size() && heap.get(child + 1).isBefore(heap.get(child))) child++;
            if (!heap.get(child).isBefore(timer)) break;
            place(heap.get(child), index);
            index = child;
        }
        place(timer, index);
    }

    private void place(Timer timer, int index) {
        heap.set(index, timer);
        timer.heapIndex = index;
    }
}
