// The same product as tiled_product.cu, in plain loops. It prints how long they took.
#include <chrono>
#include <cstdio>
#include <vector>

int main(int count, char**) {
    int size = 512 * count;  // As for the kernel, the compiler does not know it.
    std::vector<float> a(size * size, 2), b = a, c = a;
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < size; i++)
        for (int j = 0; j < size; j++) {
            float sum = 0;
            for (int k = 0; k < size; k++) sum += a[i * size + k] * b[k * size + j];
            c[i * size + j] = sum;
        }
    printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    return c != std::vector<float>(size * size, 4 * size);
}
