/* The exported sketch, with as much of Arduino's core as it uses. */

#include <stdio.h>

static struct {
    void begin(unsigned long) {}
    void println(const char *line) { puts(line); }
} Serial;

static void delay(unsigned long) {}

#include "out/examples/Infer/Infer.ino"

int main() {
    setup();
    loop();
}
