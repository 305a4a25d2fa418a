/* pair.dump is what llc 22 prints for the IR of this, at -O2 with line tables, for AArch64. */
int scale(int a, int b, int c) {
    return (a - b) * c;
}

void note(int);

int twice(int a, int b) {
    note(a);
    return a - b;
}
